// The demo's neighbours. They change on their own clock, knowing nothing of the job, and end with their parent.
import { availableParallelism } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

const SPIN = 'while (Date.now() < end) for (let n = 0; n < 1e6; n++);';
const COPY = 'const block = Buffer.alloc(2 ** 25, 1); while (Date.now() < end) block.copyWithin(0, 2 ** 24);';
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
  const end = Date.now() + 3000 + 1000 * (phase % 3);
  for (let thread = 0; thread < threads; thread++) new Worker(`const end = ${end}; ${code}`, { eval: true });
  process.send(name);
  await setTimeout(end - Date.now());
}
