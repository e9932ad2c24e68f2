// Latency of the scheduler extender for 1,000 nodes and 10,000 pods, over loopback HTTP, beside a handler that only
// parses the request and sends it back; then the largest requests that it takes, and some that it refuses.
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
  status = 200,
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
    if (response.statusCode !== status) throw new Error(`${verb} was answered with ${response.statusCode}`);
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

const largest = Array.from({ length: 5000 }, (_, index) => `node-${index}`);
const listOf = (length: number, entry: (index: number) => string): string =>
  `[${Array.from({ length }, (_, index) => entry(index)).join()}]`;
const beside = (junk: string): string => `{"Pod":${JSON.stringify(Pod)},"NodeNames":[],"junk":${junk}}`;
const sizes: [label: string, body: string, status: number][] = [
  ['5,000 node names', JSON.stringify({ Pod, NodeNames: largest }), 200],
  ['5,000 whole nodes', JSON.stringify({ Pod, Nodes: { items: largest.map(nodeOf) } }), 200],
  ['ten million empty objects', beside(`[${'{},'.repeat(1e7)}{}]`), 413],
  // The slowest that we know of within the limits: each object has a shape of its own.
  [
    '520,000 unlike objects',
    beside(listOf(520, (row) => listOf(1000, (key) => `{"r${row}":0,"k${key}":0}`))),
    200,
  ],
];

console.log('\n| request | MB | status | median of 3 |');
for (const [label, text, status] of sizes) {
  const times = await latencies(
    schedulerExtender(scheduler, { timeoutSeconds: 60 }),
    'filter',
    Buffer.from(text),
    3,
    0,
    status,
  );
  console.log(
    `| ${label} | ${(text.length / 1e6).toFixed(1)} | ${status} | ${quantile(times, 0.5).toFixed(0)} ms |`,
  );
}
