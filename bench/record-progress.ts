// Records jobs of a minute or more with their CPU time as it grew, for the `progress` benchmark. It runs three real
// programs over and over, each beside the others and whatever else the machine does. Needs xz, gzip and curl.
//   npm run bench -- record-progress --out FILE [--minutes 60] [--stress]
// With --stress, stress-ng and fio neighbours come and go as well.
import { once } from 'node:events';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Forerun } from 'forerun';
import { Random } from '../src/core/random.js';
import { workFolder } from './probes/folder.js';
import { changeNeighbours } from './record/neighbours.js';

const { values } = parseArgs({
  options: {
    out: { type: 'string' },
    minutes: { type: 'string', default: '60' },
    stress: { type: 'boolean' },
  },
});
if (!values.out) throw new Error('Name the file for the trace with --out');

const cwd = workFolder();
const random = new Random(1);
const rows = Array.from({ length: 4e6 }, (_, row) => `${random.below(1e6)},${row},${random.below(99)}\n`);
writeFileSync(join(cwd, 'rows'), rows.join(''));
rows.length = 0;
const download = readFileSync(join(cwd, 'rows')).subarray(0, 9e6);
const server = createServer((_, response) => response.end(download)).listen(0, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;

const JOBS: Record<string, () => { script: string; size?: number }> = {
  'xz-sized': (size = Math.round(4e7 + 2e7 * random.next())) => ({
    script: `head -c ${size} rows | xz -T1`,
    size,
  }),
  'fetch-then-pack': () => ({
    script: `curl -s --noproxy '*' --limit-rate 160k -o got ${url} && xz -T1 < got`,
  }),
  pages: () => ({ script: 'for page in $(seq 20); do sleep 3; head -c 2000000 rows | sort | gzip -9; done' }),
};

const forerun = await Forerun.open({ store: ':memory:', probing: 'always' });
forerun.subscribe((event) => {
  if (event.type !== 'run' || event.run.outcome !== 'ok') return;
  const { time, size, seconds, probe, signals, usage } = event.run;
  const line = {
    job: event.job,
    time,
    size,
    seconds,
    cpuSeconds: usage?.cpuSeconds,
    probe,
    signals,
    ticks: usage?.cpuTrace,
  };
  const rounded = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;
  appendFileSync(values.out!, `${JSON.stringify(line, rounded)}\n`);
});

const done = AbortSignal.timeout(60_000 * Number(values.minutes));
await Promise.all([
  values.stress && changeNeighbours(cwd, 1, 60, done),
  ...Object.entries(JOBS).map(async ([job, draw]) => {
    while (!done.aborted) {
      const { script, size } = draw();
      await forerun.runCommand(job, ['sh', '-c', script], { size, cwd, stdio: 'ignore' });
    }
  }),
]);
await forerun.close();
server.close();
