import { once } from 'node:events';
import { createServer } from 'node:http';

export const IMAGE = '155d900f-4e14-4e4c-a73d-069cbf4541e6';

const RECORD = {
  id: IMAGE,
  name: 'empty',
  status: 'active',
  size: 1,
  min_ram: 0,
  min_disk: 0,
  disk_format: 'raw',
  container_format: 'bare',
};
const ANSWERS = {
  '/v2/schemas/image': {
    name: 'image',
    properties: Object.fromEntries(Object.keys(RECORD).map((key) => [key, {}])),
  },
  [`/v2/images/${IMAGE}`]: RECORD,
};

/** The little that Nova asks of Glance and Neutron for servers without a network: one image, and empty lists. */
export async function startStandIn() {
  const server = createServer((request, response) => {
    const path = request.url.split('?')[0];
    const list = /^\/v2\.0\/([\w-]+)$/.exec(path)?.[1].replaceAll('-', '_');
    const answer = list ? { [list]: [] } : ANSWERS[path];
    response.writeHead(answer ? 200 : 404, { 'content-type': 'application/json', connection: 'close' });
    response.end(JSON.stringify(answer ?? {}));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, stop: async () => void server.close() };
}
