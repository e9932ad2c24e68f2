// The demo's neighbours. They change on their own clock, knowing nothing of the job, and end with their parent.
import { availableParallelism } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

const SPIN = 'for (;;);';
const COPY = `const block = Buffer.alloc(2 ** 25, 1); for (;;) block.copyWithin(0, 2 ** 24);`;
const PHASES = [
  ['nothing', 0, SPIN],
  ['CPU, heavy', 3, SPIN],
  ['nothing', 0, SPIN],
  ['memory', 2, COPY],
  ['CPU, light', 1, SPIN],
  ['CPU, heavy', 3, SPIN],
];

process.on('disconnect', () => process.exit());
for (let phase = 0; ; phase++) {
  const [name, threadsPerCore, code] = PHASES[phase % PHASES.length];
  const threads = Math.min(threadsPerCore * availableParallelism(), 96);
  const workers = Array.from({ length: threads }, () => new Worker(code, { eval: true }));
  process.send(name);
  await setTimeout(3000 + 1000 * (phase % 3));
  await Promise.all(workers.map((worker) => worker.terminate()));
}
