// The share of a core that collecting a tree of 100 processes takes at the default step, beside `ps` on the same tree.
import { execa } from 'execa';
import { collectProcessTree } from '../src/index.js';
import { cpuSeconds } from './forecasts/traces.js';

const PROCESSES = 100;
const SAMPLES = 8;
const STEP_SECONDS = 3;

// Each child ends when the pipe that it reads is closed.
const tree = execa('bash', [
  '-c',
  `for i in $(seq ${PROCESSES - 1}); do cat <&0 >/dev/null & done; echo ready; wait`,
]);
await tree.iterable().next();
const samples = collectProcessTree(tree.pid!, { stepSeconds: STEP_SECONDS });
await samples.next();
const seconds = await cpuSeconds(async () => {
  for (let count = 0; count < SAMPLES; count++) await samples.next();
});
const script = `TIMEFORMAT='%U %S'; time for i in $(seq ${SAMPLES}); do ps -o times,rss --ppid ${tree.pid} >/dev/null; done`;
const psSeconds = (await execa('bash', ['-c', script])).stderr
  .split(' ')
  .reduce((total, part) => total + Number(part), 0);
tree.stdin.end();
await tree;
for (const [name, total] of [
  ['forerun', seconds],
  ['ps, CPU and memory only', psSeconds],
] as const)
  console.log(
    `${name}: ${((1000 * total) / SAMPLES).toFixed(1)} CPU ms a sample, ${((100 * total) / SAMPLES / STEP_SECONDS).toFixed(2)} % of a core`,
  );
