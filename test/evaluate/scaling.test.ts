import fc from 'fast-check';
import { expect, it } from 'vitest';
import { madeQueue } from '../../bench/autoscaling/queues.js';
import { Pool } from '../../src/evaluate/scaling/pool.js';
import { renderReport, replayScaling, TupleStore } from '../../src/index.js';

const run = (at, seconds, more) => ({ time: 1000 * at, seconds, ...more });

it('scores a fixed pool as can be worked out by hand', async () => {
  // They started one after another, but had all arrived at 0.
  const runs = [0, 10, 20, 30].map((at) => run(at, 10, { queuedSeconds: at }));
  const options = { withinSeconds: 15, startupSeconds: 5, intervalSeconds: 5, present: { replicas: 2 } };
  const { present, withoutWait } = await replayScaling(runs.toReversed(), options);
  expect(present).toMatchObject({ missed: 2, replicaSeconds: 50, cost: 1.25, peak: 2, starts: 2, cut: 0 });
  expect(withoutWait).toBe(0);
});

it('gives each kind its deadline, and does not count a job that is longer than it', async () => {
  const runs = [run(0, 100, { job: 'export' }), run(0, 100, { job: 'mail' }), run(1, 1, { job: 'mail' })];
  const withinSeconds = ({ job }) => (job === 'export' ? 500 : 20);
  const { tooLong, present } = await replayScaling(runs, { withinSeconds, present: { replicas: 1 } });
  expect([tooLong, present.missed]).toEqual([1, 1]);
});

it('costs about what the rule does that was tuned with hindsight, on random bursts', async () => {
  const runs = madeQueue('clumps', 7200, 5);
  const { forerun, tuned } = await replayScaling(runs, {
    withinSeconds: 120,
    startupSeconds: 30,
    concurrency: 4,
  });
  expect(forerun.cost / tuned.cost).toBeLessThan(1.03);
  expect(forerun.missedShare).toBeLessThan(0.02);
  expect(tuned.missedShare).toBeLessThanOrEqual(forerun.missedShare + 0.001);
});

it('cuts no job in a pool that cannot choose, where a queue-length rule does', async () => {
  const runs = Array.from({ length: 120 }, (_, job) =>
    run(600 * Math.floor(job / 20), job % 20 === 9 ? 300 : 10, { job: String(job % 20 === 9) }),
  );
  const present = { jobsPerReplica: 2, stabilizationSeconds: 30 };
  const result = await replayScaling(runs, { withinSeconds: 400, canSpare: false, present });
  expect(result.present.cut).toBeGreaterThan(0);
  expect(result.forerun.cut).toBe(0);
});

it('runs every job once in full, on slots that were paid for, whatever the policy does', () => {
  const jobs = fc.array(fc.tuple(fc.nat(200), fc.integer({ min: 1, max: 90 })), {
    minLength: 1,
    maxLength: 40,
  });
  const settings = fc.record({
    concurrency: fc.integer({ min: 1, max: 3 }),
    startupSeconds: fc.nat(20),
    drainSeconds: fc.constantFrom(0, 15, Infinity),
    intervalSeconds: fc.constant(10),
    spares: fc.boolean(),
  });
  fc.assert(
    fc.property(jobs, settings, fc.array(fc.nat(6), { maxLength: 30, size: 'max' }), (rows, pool, sizes) => {
      rows.sort(([one], [other]) => one - other);
      const [arrivals, seconds] = [0, 1].map((column) => Float64Array.from(rows, (row) => row[column]));
      const played = new Pool({ arrivals, seconds }, pool);
      while (!played.finished) played.turn(() => ({ replicas: sizes[played.sizes.length] ?? 2 }));
      expect(new Set(played.done).size).toBe(rows.length);
      rows.forEach(([at, own], job) => {
        expect(played.starts[job]).toBeGreaterThanOrEqual(Math.max(at, pool.startupSeconds));
        expect(played.ends[job] - played.starts[job]).toBe(own);
      });
      expect(played.totals.replicaSeconds * pool.concurrency).toBeGreaterThanOrEqual(
        seconds.reduce((a, b) => a + b),
      );
      if (pool.spares || pool.drainSeconds === Infinity) expect(played.totals.cut).toBe(0);
    }),
    { seed: 1, numRuns: 60 },
  );
});

it('refuses what it cannot replay', async () => {
  const replay = (runs, options) => replayScaling(runs, { withinSeconds: 10, ...options });
  await expect(replay([])).rejects.toThrow('no runs');
  await expect(replay([{ seconds: 1 }])).rejects.toThrow("A run's time");
  await expect(replay([run(0, 1)], { startup: 3 })).rejects.toThrow('Did you mean startupSeconds?');
  await expect(replay([run(0, 1)], { present: { replicas: 0 } })).rejects.toThrow('present.replicas');
  await expect(replay([run(0, 1), run(1e9, 1)])).rejects.toThrow('too long for a turn every');
  await expect(replay([run(0, 1)], { signal: AbortSignal.abort() })).rejects.toThrow('abort');
});

it('is drawn in a report, with a line for each way of scaling', async () => {
  const scaling = await replayScaling([run(0, 5), run(60, 5)], {
    withinSeconds: 30,
    present: { replicas: 3 },
  });
  const store = await TupleStore.open(':memory:');
  const html = await renderReport(store, { scaling });
  await store.close();
  expect(html).toContain('a fixed pool of 3');
  expect(html.match(/<path d="M0 [\d.VH]+"/g)).toHaveLength(3);
});

it('keeps its confidence on random bursts where a start-up takes most of the deadline', async () => {
  const options = { withinSeconds: 120, startupSeconds: 75, concurrency: 4 };
  const { forerun } = await replayScaling(madeQueue('clumps', 3600, 5), options);
  expect(forerun.missedShare).toBeLessThan(0.1);
});
