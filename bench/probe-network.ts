// Predicts a download while competing traffic comes and goes, with and without the network probe. Both ends are in
// network namespaces of their own, joined by a 200 Mbit/s link. Needs root, iproute2 and util-linux.
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { Random } from '../src/core/random.js';
import type { Tuple } from '../src/core/run.js';
import { mean, median } from '../src/core/statistics.js';
import { Probe } from '../src/probe/index.js';
import { serveProbes } from '../src/probe/network.js';
import { RuntimeModel } from '../src/model/index.js';

const [NEAR, FAR] = ['192.0.2.1', '192.0.2.2'];
const [PROBE_PORT, DATA_PORT] = [7417, 7418];
const JOB_BYTES = 3e6;
const RUNS = 120;
const UNSCORED_RUNS = 30;
const COMPETING_FLOWS = [0, 0, 1, 3, 6];
/** Drawn before each run, and again between its probe and its start, which no probe can foresee. */
const CHANGE_CHANCE = { beforeProbe: 0.25, afterProbe: 0.05 };

const inNamespace = (role: string): [string, string[]] => [
  'unshare',
  ['--net', process.execPath, ...process.execArgv, import.meta.filename, role],
];

async function farEnd(): Promise<void> {
  console.log('started');
  await once(process.stdin, 'data');
  await serveProbes({ host: FAR, port: PROBE_PORT });
  const block = Buffer.alloc(2 ** 16);
  const endless = (): Readable =>
    new Readable({
      read(): void {
        this.push(block);
      },
    });
  await once(
    createServer((socket) => endless().pipe(socket.on('error', () => {}))).listen(DATA_PORT, FAR),
    'listening',
  );
  console.log('serving');
  process.stdin.on('end', () => process.exit()).resume();
}

async function download(): Promise<number> {
  const start = performance.now();
  const socket = connect(DATA_PORT, FAR);
  for await (const chunk of socket) if (chunk && socket.bytesRead >= JOB_BYTES) break;
  return (performance.now() - start) / 1000;
}

async function record(): Promise<Tuple[]> {
  const far = execa(...inNamespace('far'), { stderr: 'inherit' });
  await once(far.stdout, 'data');
  const there = ['nsenter', '--net', '--target', String(far.pid)];
  await execa`ip link add near type veth peer name far netns ${far.pid!}`;
  for (const [prefix, device, address] of [
    [[], 'near', NEAR],
    [there, 'far', FAR],
  ] as const) {
    await execa`${[...prefix, 'ip']} address add ${address}/24 dev ${device}`;
    await execa`${[...prefix, 'ip']} link set ${device} up`;
  }
  await execa`${there} tc qdisc add dev far root tbf rate 200mbit burst 64kb latency 20ms`;
  // Linux's usual default. Under BBR a new flow can starve for many seconds.
  await execa`${there} ip route change 192.0.2.0/24 dev far congctl cubic`;
  far.stdin.write('\n');
  await once(far.stdout, 'data');

  const random = new Random(1);
  const flows: Socket[] = [];
  const maybeChange = async (chance: number): Promise<void> => {
    if (random.next() >= chance) return;
    const wanted = COMPETING_FLOWS[random.below(COMPETING_FLOWS.length)]!;
    while (flows.length > wanted) flows.pop()!.destroy();
    while (flows.length < wanted) flows.push(connect(DATA_PORT, FAR).resume());
    await setTimeout(300);
  };
  const probe = new Probe({ network: `${FAR}:${PROBE_PORT}` });
  const runs: Tuple[] = [];
  while (runs.length < RUNS) {
    await maybeChange(CHANGE_CHANCE.beforeProbe);
    const reading = await probe.measure();
    await maybeChange(CHANGE_CHANCE.afterProbe);
    runs.push({ time: Date.now(), probe: reading, signals: reading.signals, seconds: await download() });
  }
  for (const flow of flows) flow.destroy();
  far.stdin.end();
  await far;
  return runs;
}

async function predictions(runs: Tuple[]): Promise<number[]> {
  const model = new RuntimeModel();
  const predicted = [];
  for (const run of runs) {
    predicted.push(model.predict(run)?.quantile(0.5) ?? NaN);
    await model.learn(run);
  }
  return predicted;
}

async function compare(runs: Tuple[]): Promise<void> {
  const ofLast = (count: number): number[] =>
    runs.map((_, index) =>
      median(runs.slice(Math.max(0, index - count), index).map(({ seconds }) => seconds)),
    );
  const withoutNetwork = runs.map((run) => ({
    ...run,
    signals: Object.fromEntries(Object.entries(run.signals!).filter(([name]) => !name.startsWith('net_'))),
  }));
  const methods = {
    'same as last run': ofLast(1),
    'median of the last 3': ofLast(3),
    'median of the last 9': ofLast(9),
    'forerun, history alone': await predictions(runs.map(({ time, seconds }) => ({ time, seconds }))),
    'forerun, local probes': await predictions(withoutNetwork),
    'forerun, network probe too': await predictions(runs),
  };
  for (const [name, predicted] of Object.entries(methods)) {
    const errors = runs.map(({ seconds }, index) => Math.abs(Math.log(predicted[index]! / seconds)));
    console.log(`${name.padEnd(28)} log error ${(100 * mean(errors.slice(UNSCORED_RUNS))).toFixed(1)}`);
  }
}

const role = process.argv[2];
if (role === 'far') await farEnd();
else if (role === 'near') await compare(await record());
else await execa(...inNamespace('near'), { stdio: 'inherit' });
