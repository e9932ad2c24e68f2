// The share of a core that collecting a tree of 100 processes takes at the default step, beside `ps` on the same tree.
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { collectProcessTree } from '../src/index.js';
import { cpuSeconds } from './forecasts/traces.js';

const PROCESSES = 100;
const SAMPLES = 7;
const STEP_SECONDS = 3;
/** A collector runs for days, so the compiler's first work is done at a quick step and not counted. */
const WARM_UP_SAMPLES = 200;

/** Each child ends when the pipe that it reads is closed. */
const CHILDREN = { sleeping: 'read', 'waking every second': 'while read -t 1; [ $? -gt 128 ]; do :; done' };

async function collect(pid: number, stepSeconds: number, count: number): Promise<number> {
  const samples = collectProcessTree(pid, { stepSeconds });
  const seconds = await cpuSeconds(async () => {
    for (let taken = 0; taken < count; taken++) await samples.next();
  });
  // The reading that the first sample starts from is paid for too.
  return seconds / (count + 1);
}

async function psSeconds(pid: number): Promise<number> {
  const script = `TIMEFORMAT='%U %S'; time for i in $(seq ${SAMPLES}); do ps -o times,rss --ppid ${pid} >/dev/null; done`;
  const [user, system] = (await execa('bash', ['-c', script])).stderr.split(' ');
  return (Number(user) + Number(system)) / SAMPLES;
}

function share(seconds: number): string {
  return `${(1000 * seconds).toFixed(1)} CPU ms a sample, ${((100 * seconds) / STEP_SECONDS).toFixed(2)} % of a core`;
}

for (const [name, child] of Object.entries(CHILDREN)) {
  const tree = execa('bash', ['-c', `for i in $(seq ${PROCESSES - 1}); do { ${child}; } <&0 & done; wait`]);
  await setTimeout(500);
  await collect(tree.pid!, 0.01, WARM_UP_SAMPLES);
  const seconds = await collect(tree.pid!, STEP_SECONDS, SAMPLES);
  console.log(`${name}: ${share(seconds)}; ps, CPU and memory only: ${share(await psSeconds(tree.pid!))}`);
  tree.stdin.end();
  await tree;
}
