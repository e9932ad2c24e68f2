import { availableParallelism } from 'node:os';
import { Random } from '../../src/core/random.js';
import { PROBE_KINDS } from '../../src/core/run.js';
import { sleep } from '../../src/core/time.js';
import { startStressor } from '../probes/stressors.js';

/** Keeps a random mix of stressors running, changing it about every `meanSeconds`, until `signal` aborts. */
export async function changeNeighbours(
  folder: string,
  seed: number,
  meanSeconds: number,
  signal: AbortSignal,
): Promise<void> {
  const random = new Random(seed);
  while (!signal.aborted) {
    const stops = PROBE_KINDS.filter(() => random.next() < 0.35).map((kind) =>
      startStressor(kind, folder, {
        workers: 1 + random.below(availableParallelism() * (kind === 'cpu' ? 2 : 1)),
      }),
    );
    await sleep(Math.min(100, meanSeconds * (0.5 + random.next())), signal).catch(() => undefined);
    await Promise.all(stops.map((stop) => stop()));
  }
}
