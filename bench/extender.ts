// Latency of the scheduler extender for 1,000 nodes and 10,000 pods, over loopback HTTP, beside a handler that only
// parses the request and sends it back.
import { once } from 'node:events';
import { Agent, createServer, request, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Scheduler } from 'forerun';
import { schedulerExtender } from 'forerun/kubernetes';
import { Random } from '../src/core/random.js';
import { quantile } from '../src/core/statistics.js';

const [NODES, PODS] = [1000, 10_000];
const requests = Number(process.argv[2] ?? 500);
const random = new Random(1);
const scheduler = new Scheduler({ now: () => 0 });
const names = Array.from({ length: NODES }, (_, index) => `node-${index}`);

function report(pod: number): void {
  const demand = (): { cpu: number; io: number } => ({ cpu: random.below(240) / 100, io: random.below(4e7) });
  const ahead = [3, 60, 300, 600].map((aheadSeconds) => ({
    aheadSeconds,
    demand: demand(),
    spread: { cpu: 0.2 },
  }));
  scheduler.report(`shop/pod-${pod}`, { time: 0, demand: demand(), ahead });
}

for (const id of names) scheduler.setHost({ id, capacity: { cpu: 8, io: 4e8 } });
for (let pod = 0; pod < PODS; pod++) {
  scheduler.setWorkload({ id: `shop/pod-${pod}`, kind: `shop/app-${pod % 97}`, host: names[pod % NODES]! });
  report(pod);
}

const Pod = {
  metadata: { name: 'new', namespace: 'shop', labels: { app: 'app-1' } },
  spec: { containers: [{ name: 'main', resources: { requests: { cpu: '500m' } } }] },
};

/** About 5 kB, most of it the list of images, as on a real node. */
function nodeOf(name: string): object {
  const image = (index: number): object => ({
    names: [`registry.example/app-${index}@sha256:${'0'.repeat(64)}`, `registry.example/app-${index}:1.0`],
    sizeBytes: 1e8,
  });
  const images = Array.from({ length: 30 }, (_, index) => image(index));
  return { metadata: { name }, status: { allocatable: { cpu: '8', memory: '32Gi' }, images } };
}

/** In milliseconds. The first requests count too: a pod is scheduled on a cold extender as well. */
async function latencies(
  handler: RequestListener,
  verb: string,
  body: Buffer,
  count: number,
  reports: number,
): Promise<number[]> {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${verb}`;
  const agent = new Agent({ keepAlive: true });
  const times: number[] = [];
  for (let turn = 0; turn < count; turn++) {
    for (let index = 0; index < reports; index++) report((turn * reports + index) % PODS);
    const start = performance.now();
    const [response] = await once(request(url, { method: 'POST', agent }).end(body), 'response');
    await once(response.resume(), 'end');
    times.push(performance.now() - start);
    if (response.statusCode !== 200) throw new Error(`${verb} was answered with ${response.statusCode}`);
  }
  agent.destroy();
  server.close();
  return times;
}

const echo: RequestListener = async (incoming, response) =>
  response.end(JSON.stringify(await json(incoming)));
const byName = Buffer.from(JSON.stringify({ Pod, NodeNames: names }));
const whole = Buffer.from(JSON.stringify({ Pod, Nodes: { items: names.map(nodeOf) } }));
const cases: [label: string, verb: string, body: Buffer, count: number, reports: number][] = [
  ['names, 50 nodes changed', 'filter', byName, requests, 50],
  ['names, 50 nodes changed', 'prioritize', byName, requests, 50],
  ['names, every node changed', 'filter', byName, requests, NODES],
  [`whole nodes (${(whole.length / 1e6).toFixed(1)} MB), 50 changed`, 'filter', whole, requests / 5, 50],
];

console.log('| request | verb | requests | median | 99th percentile | echo: median | echo: 99th |');
for (const [label, verb, body, count, reports] of cases) {
  const ours = await latencies(schedulerExtender(scheduler), verb, body, count, reports);
  const floor = await latencies(echo, verb, body, count, 0);
  const figures = [ours, floor].flatMap((times) =>
    [0.5, 0.99].map((q) => `${quantile(times, q).toFixed(1)} ms`),
  );
  console.log(`| ${[label, verb, count, ...figures].join(' | ')} |`);
}
