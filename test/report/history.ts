import { RuntimeModel } from '../../src/model/index.js';

export const START = 1_700_000_000_000;
const wobble = (step) => Math.abs(Math.sin(step * 12.9898) * 43_758.5453) % 1;

/** A job that only CPU contention slows. From `liveFrom` on, runs carry the prediction made for them. */
export async function cpuBoundRuns(count, liveFrom = Infinity) {
  const model = new RuntimeModel();
  const runs = [];
  for (let step = 0; step < count; step++) {
    const load = 1 + 2 * wobble(step);
    const run = {
      id: `r${step}`,
      outcome: 'ok',
      time: START + 60_000 * step,
      seconds: 10 * load,
      probe: { cpu: 0.02 * load, disk: 0.01 + 0.002 * wobble(step + 0.5) },
    };
    runs.push(step >= liveFrom ? { ...run, predicted: model.predict(run)?.toJSON() } : run);
    if (liveFrom < count) await model.learn(run);
  }
  return runs;
}

export function wavySamples(count) {
  return Array.from({ length: count }, (_, step) => ({
    time: START + 1000 * step,
    cpu: 2 + Math.sin(step / 8) + 0.1 * wobble(step),
  }));
}

/** A step of nightly pipelines whose codec sets its time. It slows for good at run 80, and twice hits a limit. */
export function labelledRuns() {
  return Array.from({ length: 120 }, (_, step) => {
    const codec = ['gzip', 'xz', 'zstd'][Math.floor(3 * wobble(step))];
    const seconds =
      { gzip: 20, xz: 60, zstd: 10 }[codec] * (1 + 0.1 * wobble(step + 0.5)) * (step < 80 ? 1 : 3);
    const usage = {
      peakMemory: (codec === 'xz' ? 700 : 90) * 2 ** 20 * (1 + step / 400),
      cpuSeconds: 1.8 * seconds,
    };
    const ending = {
      100: { outcome: 'timeout' },
      110: { outcome: 'killed', usage: { ...usage, outOfMemory: true } },
    };
    const night = Math.floor(step / 40);
    const time = START + 86_400_000 * night + 8000 * (step % 40);
    const labels = { codec, commit: `c${step}` };
    return {
      id: `r${step}`,
      outcome: 'ok',
      time,
      seconds,
      labels,
      usage,
      execution: `night-${night}`,
      ...ending[step],
    };
  });
}
