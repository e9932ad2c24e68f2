import { afterEach, expect, it, vi } from 'vitest';
import { TupleStore } from '../../src/store/index.js';
import { recordUsage } from '../../src/usage/index.js';
import { collect } from '../../src/usage/sampling.js';
import { series } from '../support/usage-series.js';

afterEach(() => vi.restoreAllMocks());

async function all(samples) {
  const list = [];
  for await (const sample of samples) list.push(sample);
  return list;
}

async function* stream(samples) {
  for (const sample of samples) yield await new Promise((resolve) => setImmediate(resolve, sample));
}

it('divides by the time that really passed, and keeps times rising when the clock goes back', async () => {
  const clock = { monotonic: 0, wall: 50_000 };
  vi.spyOn(performance, 'now').mockImplementation(() => clock.monotonic);
  vi.spyOn(Date, 'now').mockImplementation(() => clock.wall);
  const readings = [{ cpu: 1, io: undefined, memory: 7 }, { waiting: 1 }];
  const samples = collect('collect', () => () => readings.shift(), { stepSeconds: 0.01 });
  const after = (changes) => {
    const next = samples.next();
    Object.assign(clock, changes);
    return next;
  };
  expect((await after({ monotonic: 500, wall: 50_500 })).value).toStrictEqual({
    time: 50_500,
    cpu: 2,
    memory: 7,
  });
  expect((await after({ monotonic: 2500, wall: 10 })).value).toStrictEqual({ time: 52_500, waiting: 0.5 });
  expect((await after({})).done).toBe(true);
});

it('stops waiting when aborted', async () => {
  const controller = new AbortController();
  const next = collect('collect', () => () => ({}), { stepSeconds: 3600, signal: controller.signal }).next();
  controller.abort('enough');
  await expect(next).rejects.toBe('enough');
});

it('stores samples as they pass, with retention', async () => {
  const store = await TupleStore.open(':memory:');
  const samples = series(10, (row) => ({ cpu: row }));
  expect(await all(recordUsage(store, 'etl', stream(samples), { retentionSeconds: 7 }))).toEqual(samples);
  expect(await store.readSamples('etl')).toEqual(samples.slice(-3));
});

it.each([
  [3, 6, [/^full; .* stored later/]],
  [Infinity, 0, [/^full; .* stored later/, /^full; 6 samples of etl were not stored/]],
])('goes on when the store fails %d times', async (failures, stored, warnings) => {
  const [saved, said] = [[], []];
  const store = {
    appendSamples: async (_, batch) =>
      failures-- > 0 ? Promise.reject(new Error('full')) : saved.push(...batch),
  };
  const samples = series(6, () => ({ cpu: 1 }));
  expect(
    await all(recordUsage(store, 'etl', stream(samples), { onWarning: ({ message }) => said.push(message) })),
  ).toEqual(samples);
  expect(saved).toEqual(samples.slice(0, stored));
  expect(said).toEqual(warnings.map((pattern) => expect.stringMatching(pattern)));
});

it('goes on when the listener for warnings throws', async () => {
  const store = { appendSamples: () => Promise.reject(new Error('full')) };
  const samples = series(3, () => ({ cpu: 1 }));
  const onWarning = () => expect.fail('a faulty listener');
  expect(await all(recordUsage(store, 'etl', stream(samples), { onWarning }))).toEqual(samples);
});

it('refuses what is not an open store or a stream of samples', () => {
  const store = { appendSamples: async () => 0 };
  expect(() => recordUsage(Promise.resolve(store), 'etl', stream([]))).toThrow(/await TupleStore.open/);
  expect(() => recordUsage('postgres://u:hunter2@db', 'etl', stream([]))).toThrow(/got 'string'$/);
  expect(() => recordUsage(store, 'etl', stream)).toThrow(/samples must be an async iterable/);
});

it('holds the latest 10,000 samples for a store that is slow to fail', async () => {
  const [saved, said] = [[], []];
  let fail;
  const store = {
    appendSamples: (_, batch) =>
      fail ? Promise.resolve(saved.push(...batch)) : new Promise((_, reject) => (fail = reject)),
  };
  const samples = series(10_005, () => ({ cpu: 1 }));
  async function* thenFail() {
    yield* samples;
    fail(new Error('down'));
  }
  await all(recordUsage(store, 'etl', thenFail(), { onWarning: ({ message }) => said.push(message) }));
  expect([saved.length, saved[0]]).toEqual([10_000, samples[5]]);
  expect(said.at(-1)).toContain('5 samples of etl were not stored');
});

it("removes nothing of another workload's for a collector whose times stay ahead of the clock", async () => {
  const store = await TupleStore.open(':memory:');
  await store.appendSamples('other', [{ time: Date.now(), cpu: 1 }], { retentionSeconds: 3600 });
  const ahead = Array.from({ length: 9 }, (_, step) => ({ time: Date.now() + 3e10 + 3000 * step, cpu: 1 }));
  await all(recordUsage(store, 'etl', stream(ahead), { retentionSeconds: 7 }));
  expect(await store.readSamples('other')).toHaveLength(1);
  expect(await store.readSamples('etl')).toEqual(ahead.slice(-3));
});
