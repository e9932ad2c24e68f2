import { expect, test } from 'vitest';
import { Progress } from '../../src/jobs/progress.js';
import { RuntimeModel } from '../../src/model/index.js';

/** A job of `seconds` on a quiet machine, whose own load doubles the probe's time. */
async function runningJob(seconds) {
  const model = new RuntimeModel();
  for (let run = 0; run < 60; run++) {
    const load = [1, 3, 3, 1, 2, 1][run % 6];
    await model.learn({ seconds: seconds * load, probe: { cpu: load / 10 } });
  }
  const start = { probe: { cpu: 0.1 } };
  const machine = { elapsed: 0, load: 1, probes: 0 };
  const progress = new Progress(start, model.predict(start), {
    elapsedSeconds: () => machine.elapsed,
    predict: (conditions) => model.predict(conditions),
    measure: async () => (machine.probes++, { probe: { cpu: (2 * machine.load) / 10 } }),
  });
  const leftAt = async (elapsed) => {
    machine.elapsed = elapsed;
    progress.timeLeft();
    await new Promise(setImmediate);
    return progress.timeLeft().seconds;
  };
  return { machine, leftAt };
}

test("a long job's estimate follows new neighbours, and not its own load", async () => {
  const { machine, leftAt } = await runningJob(1000);
  for (const elapsed of [5, 6, 40]) await leftAt(elapsed);
  expect((await leftAt(100)) / 900).toBeCloseTo(1, 0.5);
  expect(machine.probes).toBe(3);
  machine.load = 3;
  for (const elapsed of [140, 180, 220]) await leftAt(elapsed);
  expect(await leftAt(260)).toBeGreaterThan(2 * 740);
});

test('a short job is not probed while it runs', async () => {
  const { machine, leftAt } = await runningJob(20);
  expect(await leftAt(10)).toBeGreaterThan(0);
  expect(machine.probes).toBe(0);
});
