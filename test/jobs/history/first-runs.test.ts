import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Forerun } from '../../../src/index.js';
import { open } from '../support.js';
import { trace, widthOf } from '../../model/traces.js';
import { scratchFolder } from '../../support/folders.js';

const CODECS = { lz4: 10, xz: 100 };
const xz = { labels: { codec: 'xz' } };

/** Runs of `jobs` jobs, which differ by about 30 % and all take ten times as long with xz. */
function archives(jobs, runsEach = 6) {
  const paces = trace(jobs, (_, noise) => noise(0.3), 2);
  return trace(jobs * runsEach, (index, noise, random) => {
    const [job, codec] = [Math.floor(index / runsEach), random.below(2) ? 'xz' : 'lz4'];
    return { job: `archive-${job}`, labels: { codec }, seconds: paces[job] * CODECS[codec] * noise(0.05) };
  });
}

async function filled(runs, options) {
  const opened = await open(options);
  for (const { job, ...run } of runs) await opened.forerun.record(job, run);
  return opened;
}

describe('a new job', () => {
  it('borrows from jobs that share a label, with a wide range, and says so', async () => {
    const { forerun } = await filled(archives(8));
    const prediction = await forerun.predict('new', xz);
    expect(prediction).toMatchObject({ runs: 0, borrowed: { jobs: 8 } });
    expect(prediction.seconds).toBeGreaterThan(60);
    expect(prediction.seconds).toBeLessThan(160);
    expect(widthOf(prediction)).toBeGreaterThan(1);
    expect((await forerun.explain('new', xz)).seconds).toBe(prediction.seconds);
    expect((await forerun.start('new', xz)).predicted.borrowed).toEqual(prediction.borrowed);
  });

  it("takes no spread of sizes in other jobs' first runs for an error", async () => {
    const runs = trace(100, (index, noise) => {
      const size = noise(1);
      return { job: `archive-${index >> 2}`, ...xz, size, seconds: 100 * size * noise(0.05) };
    });
    const { forerun } = await filled(runs);
    const { low, high } = await forerun.predict('archive-24', { ...xz, size: 1 });
    expect(high / low).toBeLessThan(3);
  });

  it("keeps a wide range after its first runs, where other jobs' first runs were erratic", async () => {
    const { forerun } = await open();
    const held = [];
    for (const [index, seconds] of trace(200, (_, noise) => 100 * noise(1.5)).entries()) {
      const job = `job-${index >> 2}`;
      const predicted = await forerun.predict(job, xz);
      if (index >= 80 && predicted.runs > 0) held.push(predicted.low <= seconds && seconds <= predicted.high);
      await forerun.record(job, { ...xz, seconds });
    }
    expect(held.filter(Boolean).length / held.length).toBeGreaterThan(0.85);
  });

  it('has no prediction without a shared label', async () => {
    const { forerun } = await filled(archives(3));
    for (const labels of [undefined, {}, { codec: 'zstd' }, { format: 'xz' }])
      expect(await forerun.predict('new', { labels })).toBeUndefined();
  });

  it('borrows nothing from runs that failed, or from a job that was forgotten', async () => {
    const { forerun, store } = await filled([{ job: 'broken', ...xz, seconds: 1, outcome: 'failed' }]);
    expect(await forerun.predict('new', xz)).toBeUndefined();
    await forerun.record('old', { ...xz, seconds: 100 });
    expect((await forerun.predict('new', xz)).borrowed).toEqual({ jobs: 1, runs: 1 });
    await store.forget('old');
    expect(await forerun.predict('new', xz)).toBeUndefined();
  });

  it('stays within its limit', async () => {
    const { forerun } = await filled(archives(5));
    const prediction = await forerun.predict('new', { ...xz, limitSeconds: 30 });
    expect(Math.max(prediction.quantile(0.999999), prediction.mean, prediction.seconds)).toBeLessThanOrEqual(
      30,
    );
  });

  it('falls within its range about nine times in ten, or more', async () => {
    const { forerun } = await open();
    const inside = [];
    for (const { job, ...run } of archives(80, 2)) {
      const prediction = await forerun.predict(job, { labels: run.labels });
      if (prediction?.runs === 0)
        inside.push(prediction.low <= run.seconds && run.seconds <= prediction.high);
      await forerun.record(job, run);
    }
    expect(inside.length).toBeGreaterThan(70);
    expect(inside.filter(Boolean).length / inside.length).toBeGreaterThan(0.85);
  });

  it('soon trusts its own runs over the others, and stops borrowing at five', async () => {
    const { forerun } = await filled(archives(8));
    for (let runs = 1; runs <= 5; runs++) {
      await forerun.record('tiny', { ...xz, seconds: 2 });
      const { seconds, borrowed } = await forerun.predict('tiny', xz);
      expect(seconds).toBeCloseTo(2, 0);
      expect(borrowed !== undefined).toBe(runs < 5);
    }
  });
});

describe('a host type that is new to a job', () => {
  const on = (job, type, seconds, extra) =>
    trace(12, (_, noise) => ({ job, host: `${type}-1`, seconds: seconds * noise(0.03), ...extra?.(type) }));
  const fleet = (extra) => [
    ...[5, 60, 900].flatMap((seconds) => [
      ...on(`other-${seconds}`, 'fast', seconds, extra),
      ...on(`other-${seconds}`, 'slow', 3 * seconds, extra),
    ]),
    ...on('mine', 'fast', 20, extra),
  ];

  it.each([
    ['a label', (machine) => ({ labels: { machine } }), { host: 'slow-2', labels: { machine: 'slow' } }],
    ["the host's name, beside labels", () => xz, { host: 'slow-1', ...xz }],
  ])('takes the slowdown that other jobs had there, told by %s', async (_, extra, conditions) => {
    const { forerun } = await filled(fleet(extra));
    const { seconds, low, high, borrowed } = await forerun.predict('mine', conditions);
    expect(borrowed.jobs).toBe(3);
    expect(seconds).toBeGreaterThan(45);
    expect(low).toBeLessThan(60);
    expect(high).toBeGreaterThan(60);
  });

  it('is no stranger to a history that names no host', async () => {
    const hostless = ['other', 'mine'].flatMap((job) =>
      on(job, 'any', 20, () => ({ ...xz, host: undefined })),
    );
    const { forerun } = await filled([...on('other', 'slow', 60, () => xz), ...hostless]);
    const { seconds, borrowed } = await forerun.predict('mine', { host: 'slow-1', ...xz });
    expect(borrowed).toBeUndefined();
    expect(seconds).toBeLessThan(22);
  });

  it('goes by the probes where no job has run there', async () => {
    const { forerun } = await filled(on('mine', 'fast', 20, () => ({ probe: { cpu: 0.03, method: 'js' } })));
    const { seconds, high } = await forerun.predict('mine', {
      host: 'slow-1',
      probe: { cpu: 0.09, method: 'js' },
    });
    expect(seconds).toBeGreaterThan(35);
    expect(high).toBeGreaterThan(60);
  });

  it('does not count the slowdown twice when probes and other jobs both tell of it', async () => {
    const extra = (machine) => ({
      labels: { machine },
      probe: { cpu: machine === 'fast' ? 0.03 : 0.09, method: 'js' },
    });
    const { forerun } = await filled(fleet(extra));
    const { seconds } = await forerun.predict('mine', { host: 'slow-1', ...extra('slow') });
    expect(seconds).toBeGreaterThan(50);
    expect(seconds).toBeLessThan(70);
  });
});

it('gives the same answer in all that share a store, whether they wrote, read along or came later', async () => {
  const store = join(scratchFolder(), 'runs.db');
  const connect = () => Forerun.open({ store, probe: false, host: 'here' });
  const all = [await connect(), await connect(), await connect()];
  for (const [index, { job, ...run }] of archives(50, 4).entries()) {
    await all[index % 2].record(job, run);
    if (index % 30 === 0) await all[index % 3].predict('new', xz);
  }
  const answers = async (forerun) => {
    const predictions = await Promise.all(
      ['new', 'archive-3'].map((job) => forerun.predict(job, { ...xz, time: 1e12 })),
    );
    await forerun.close();
    return JSON.stringify(predictions);
  };
  const first = await answers(all[0]);
  expect(first).toContain('borrowed');
  for (const forerun of [all[1], all[2], await connect()]) expect(await answers(forerun)).toBe(first);
});
