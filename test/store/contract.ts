import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { RuntimeModel } from '../../src/model/default/runtime-model.js';
import { TupleStore } from '../../src/store/index.js';
import { recordsContract } from './records-contract.js';

const secondsOf = (runs) => runs.map((run) => run.seconds);
const rejectsWith = (promise, code) => expect(promise).rejects.toMatchObject({ code });

async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** What every back end has to do. `newAddress` gives the address of an empty store. */
export function storeContract(name, newAddress) {
  async function open() {
    const store = await TupleStore.open(await newAddress());
    onTestFinished(() => store.close());
    return store;
  }

  describe(`${name}: runs`, () => {
    test('come back whole, with the prediction that was made', async () => {
      const store = await open();
      const model = new RuntimeModel();
      await model.learn({ seconds: 3 });
      const run = {
        id: 'a',
        time: 1_700_000_000_123.5,
        host: 'h',
        seconds: 0.1 + 0.2,
        outcome: 'ok',
        size: 0,
        probe: { cpu: 0.01, method: 'm' },
        signals: { steal: 0, 'a "b"': -1e-300 },
        predicted: model.predict({}).toJSON(),
      };
      await store.append('etl', run);
      expect(await store.read('etl')).toEqual([run]);
    });

    test('leave what is unknown absent', async () => {
      const store = await open();
      await store.append('etl', { seconds: 1 });
      expect(await store.read('etl')).toStrictEqual([{ id: expect.any(String), seconds: 1, outcome: 'ok' }]);
      expect(await store.read('other')).toEqual([]);
    });

    test('are read oldest first, ties as stored, and scanned as stored', async () => {
      const store = await open();
      const times = [30, 10, 20, 20];
      await Promise.all(times.map((time, index) => store.append('etl', { time, seconds: index + 1 })));
      expect(secondsOf(await store.read('etl'))).toEqual([2, 3, 4, 1]);
      expect(secondsOf(await store.read('etl', { since: 20 }))).toEqual([3, 4, 1]);
      expect(secondsOf(await store.read('etl', { limit: 2 }))).toEqual([4, 1]);
      expect(await store.read('etl', { limit: 0 })).toEqual([]);
      expect(secondsOf(await collect(store.scan('etl')))).toEqual([1, 2, 3, 4]);
    });

    test('that did not succeed are kept but read only on request', async () => {
      const store = await open();
      await store.append('etl', { time: 1, seconds: 1 });
      await store.append('etl', { time: 2, seconds: 2, outcome: 'failed' });
      expect(secondsOf(await store.read('etl', { limit: 1 }))).toEqual([1]);
      expect(secondsOf(await store.read('etl', { all: true }))).toEqual([1, 2]);
      expect(await store.jobs()).toEqual([{ name: 'etl', runs: 2, unsuccessful: 1, lastTime: 2 }]);
    });

    test('with a known id add nothing, within their job', async () => {
      const store = await open();
      expect(await store.append('etl', { id: 'x', seconds: 1 })).toBe(true);
      expect(await store.append('etl', { id: 'x', seconds: 2 })).toBe(false);
      expect(await store.append('other', { id: 'x', seconds: 3 })).toBe(true);
      expect(secondsOf(await store.read('etl'))).toEqual([1]);
    });

    test('that were stored as lost give way to their real end, and never the other way', async () => {
      const store = await open();
      const lost = { id: 'x', seconds: 1, outcome: 'killed', usage: { lost: true } };
      expect([await store.append('etl', lost), await store.append('etl', lost)]).toEqual([true, false]);
      const { revision } = await store.learning.readLog('etl', 0, 0);
      expect(await store.append('etl', { id: 'x', seconds: 2, labels: { note: '"lost":true' } })).toBe(true);
      expect((await store.learning.readLog('etl', 0, 0)).revision).not.toBe(revision);
      for (const run of [lost, { id: 'x', seconds: 3 }]) expect(await store.append('etl', run)).toBe(false);
      expect(secondsOf(await store.read('etl', { all: true }))).toEqual([2]);
    });

    test('keep any text as a name', async () => {
      const store = await open();
      const text = fc.string({ unit: 'grapheme', minLength: 1 }).filter((value) => !value.includes('\0'));
      const examples = [
        ["'; DROP TABLE runs; --"],
        ['__proto__'],
        ['%'],
        ['123'],
        ["\\'; $1 ? --\\"],
        ['界'.repeat(400)],
      ];
      await fc.assert(
        fc.asyncProperty(text, async (job) => {
          await store.append(job, { id: job, host: job, seconds: 1 });
          expect(await store.read(job)).toMatchObject([{ id: job, host: job }]);
          expect((await store.jobs()).map((summary) => summary.name)).toContain(job);
        }),
        { numRuns: 25, examples },
      );
    });

    test('that are invalid are refused by field and change nothing', async () => {
      const store = await open();
      await expect(store.append('etl', { seconds: NaN })).rejects.toThrow(/seconds .* got NaN/);
      await expect(store.append('etl', { seconds: 1, signals: { x: '1' } })).rejects.toThrow(/signals\.x/);
      const misspelt = { seconds: 1, outcom: 'failed' };
      await expect(store.append('etl', misspelt)).rejects.toThrow('Did you mean outcome?');
      await expect(store.appendAll([{ job: 'etl', run: misspelt }])).rejects.toThrow('Did you mean outcome?');
      await expect(store.appendSamples('w', [{ time: 1, cpus: 1 }])).rejects.toThrow('Did you mean cpu?');
      await rejectsWith(store.append('', { seconds: 1 }), 'INVALID_ARGUMENT');
      await rejectsWith(store.read('etl', { limit: -1 }), 'INVALID_ARGUMENT');
      expect(await store.jobs()).toEqual([]);
    });

    test('are forgotten by id, by age or as a job, and no others', async () => {
      const store = await open();
      for (const time of [1, 2, 3, 4, 5, 6])
        await store.append('etl', { id: `r${time}`, time, seconds: time });
      await store.append('other', { id: 'r3', time: 1, seconds: 9 });
      expect(await store.forget('etl', { id: 'r3' })).toBe(1);
      expect(await store.forget('etl', { before: 2 })).toBe(1);
      expect(await store.forget('etl', { since: 5, before: 6 })).toBe(1);
      expect(await store.forget('etl', { since: 5 })).toBe(1);
      await expect(store.forget('etl', { sinse: 5 })).rejects.toThrow(/Did you mean since/);
      expect(secondsOf(await store.read('etl'))).toEqual([2, 4]);
      expect(await store.forget('etl')).toBe(2);
      expect(await store.forget('etl')).toBe(0);
      expect(await store.jobs()).toMatchObject([{ name: 'other', runs: 1 }]);
    });

    test('move to a new name with their model, or join its runs in stored order', async () => {
      const store = await open();
      await store.append('old', { id: 'a', seconds: 1 });
      await store.learning.setModel('old', 'ridge');
      expect(await store.rename('old', 'etl')).toBe(1);
      await store.append('new', { id: 'b', seconds: 2 });
      for (const job of ['etl', 'new']) await store.append(job, { id: 'c', seconds: 3 });
      const revisions = async () => [
        (await store.learning.readLog('new', 0, 0)).revision,
        (await store.learning.readAll(0, 0)).revision,
      ];
      const before = await revisions();
      expect(await store.rename('etl', 'new')).toBe(2);
      expect(secondsOf(await collect(store.scan('new')))).toEqual([1, 2, 3]);
      expect(await store.jobs()).toMatchObject([{ name: 'new', runs: 3, model: 'ridge' }]);
      for (const revision of await revisions()) expect(before).not.toContain(revision);
      expect(await store.rename('unknown', 'other')).toBe(0);
    });

    test('that differ and share an id keep their jobs apart', async () => {
      const store = await open();
      await store.append('a', { id: '17', seconds: 1 });
      await store.append('b', { id: '17', seconds: 2 });
      await expect(store.rename('a', 'b')).rejects.toThrow(/different runs with the id 17/);
      await rejectsWith(store.rename('a', 'a'), 'INVALID_ARGUMENT');
      expect(await store.jobs()).toMatchObject([{ runs: 1 }, { runs: 1 }]);
    });
  });

  describe(`${name}: appendAll`, () => {
    const newestFirst = Array.from({ length: 2500 }, (_, index) => ({
      job: 'etl',
      run: { id: `r${index}`, time: 2500 - index, seconds: 2500 - index },
    }));

    test('stores runs in order of time, once', async () => {
      const store = await open();
      const entries = [...newestFirst, newestFirst[0], { workload: 'w', sample: { time: 1, cpu: 2 } }];
      expect(await store.appendAll(entries)).toEqual({ added: 2501, known: 1 });
      expect(await store.appendAll(entries)).toEqual({ added: 0, known: 2502 });
      expect(secondsOf(await collect(store.scan('etl')))).toEqual(newestFirst.map((_, index) => index + 1));
      expect(await store.readSamples('w')).toStrictEqual([{ time: 1, cpu: 2 }]);
    });

    test.each([3, 1500])('puts %i old runs before the newer ones that a job has', async (count) => {
      const store = await open();
      const entries = (job, first, length) =>
        Array.from({ length }, (_, index) => ({
          job,
          run: { id: `${first + index}`, time: (first + index) * 86_400_000, seconds: first + index },
        }));
      const revision = async () => (await store.learning.readLog('etl', 0, 0)).revision;
      for (const job of ['etl', 'other']) await store.appendAll(entries(job, 2000, 3));
      const before = await revision();
      await store.appendAll(entries('etl', 2001.5, 1));
      expect(await revision()).toBe(before);
      expect(await store.appendAll(entries('etl', 1, count))).toEqual({ added: count, known: 0 });
      const [seconds, after] = [secondsOf(await collect(store.scan('etl'))), await revision()];
      expect(seconds.slice(count - 1)).toEqual([count, 2000, 2001, 2001.5, 2002]);
      expect(after).not.toBe(before);
      expect(await store.appendAll(entries('etl', 1, count))).toEqual({ added: 0, known: count });
      expect([await revision(), (await store.read('other')).length]).toEqual([after, 3]);
    });

    test('gives a known sample the resources that it lacks, and changes none that it has', async () => {
      const store = await open();
      const entry = (sample) => ({ workload: 'w', sample: { time: 1, ...sample } });
      await store.appendAll([entry({ cpu: 0.1 + 0.2 }), entry({ cpu: 9, memory: 3 })]);
      expect(await store.appendAll([entry({ cpu: 9, io: 2 })])).toEqual({ added: 1, known: 0 });
      expect(await store.appendAll([entry({ io: 9 })])).toEqual({ added: 0, known: 1 });
      expect(await store.readSamples('w')).toStrictEqual([{ time: 1, cpu: 0.1 + 0.2, io: 2, memory: 3 }]);
    });

    test('stores nothing when one entry is bad, and keeps what was appended meanwhile', async () => {
      const store = await open();
      async function* entries() {
        yield* newestFirst;
        await store.append('other', { seconds: 1 });
        yield { job: 'etl', run: { seconds: -1 } };
      }
      await rejectsWith(store.appendAll(entries()), 'INVALID_ARGUMENT');
      expect(await store.jobs()).toMatchObject([{ name: 'other' }]);
    });
  });

  describe(`${name}: what models rest on`, () => {
    test('removing runs changes the revision and drops snapshots', async () => {
      const store = await open();
      for (const id of ['a', 'b']) await store.append('etl', { id, seconds: 1 });
      await store.learning.setModel('etl', 'ridge');
      await store.learning.writeSnapshot('etl', 'key', 'old');
      await store.learning.writeSnapshot('etl', 'key', 'state');
      await store.forget('etl', { id: 'none' });
      expect(await store.learning.readSnapshot('etl', 'key')).toBe('state');
      const before = await store.learning.readLog('etl', 0, 10);
      await store.forget('etl', { id: 'b' });
      await store.append('etl', { id: 'c', seconds: 1 });
      const after = await store.learning.readLog('etl', before.rows[1].position, 10);
      expect(after).toMatchObject({ model: 'ridge', rows: [{ run: { id: 'c' } }] });
      expect(after.revision).not.toBe(before.revision);
      expect(await store.learning.readSnapshot('etl', 'key')).toBeUndefined();
    });

    test('each host keeps the reading that it published last', async () => {
      const store = await open();
      const readings = [
        ['a', 20],
        ['a', 10],
        ['b', 5],
      ].map(([host, time]) => ({ host, time, seconds: 1 }));
      for (const reading of readings) await store.learning.writeReading(reading);
      expect(await store.learning.readReadings(6)).toEqual([readings[1]]);
      expect(await store.learning.readReadings(0, 'b')).toEqual([readings[2]]);
    });
  });

  recordsContract(name, open);

  describe(`${name}: workloads`, () => {
    test('keep samples by time, zero apart from unknown', async () => {
      const store = await open();
      const samples = [
        { time: 1000, cpu: 0 },
        { time: 2000, cpu: 0.5, io: 1e12, memory: 3, waiting: 0.1 },
      ];
      expect(await store.appendSamples('w', samples.toReversed())).toBe(2);
      expect(await store.appendSamples('w', [{ time: 1000, cpu: 9 }])).toBe(0);
      expect(await store.readSamples('w')).toStrictEqual(samples);
      expect(await store.readSamples('w', { limit: 1 })).toStrictEqual([samples[1]]);
      expect(await store.workloads()).toEqual([{ name: 'w', samples: 2, lastTime: 2000 }]);
    });

    const retention = { retentionSeconds: 2 };
    const timesOf = async (store, workload) => (await store.readSamples(workload)).map(({ time }) => time);

    test('drop samples and events past their retention', async () => {
      const store = await open();
      const move = { type: 'move', time: 9000, from: 'a', to: 'b', reason: 'crowded' };
      for (const event of [move, move, { type: 'profile', time: 1000, profile: 'io' }])
        await store.appendEvent('w', event, retention);
      expect(await store.workloads()).toEqual([{ name: 'w', samples: 0 }]);
      await store.appendSamples('other', [{ time: 1000 }], retention);
      for (const time of [1000, 8000, 10_000]) await store.appendSamples('w', [{ time }], retention);
      expect(await timesOf(store, 'w')).toEqual([8000, 10_000]);
      expect(await store.readEvents('w')).toEqual([move]);
      expect(await store.forgetWorkload('w')).toBe(2);
      expect(await store.workloads()).toMatchObject([{ name: 'other', samples: 1 }]);
    });

    test('keep for good what was imported, before or after it was recorded', async () => {
      const store = await open();
      const imported = (time) => ({ workload: 'w', sample: { time } });
      await store.appendAll([imported(1)]);
      await store.appendSamples('w', [{ time: 2 }]);
      for (const workload of ['w', 'ended'])
        await store.appendSamples(
          workload,
          [1, 3, 4].map((time) => ({ time })),
          retention,
        );
      expect(await store.appendAll([imported(3)])).toEqual({ added: 0, known: 1 });
      await store.appendSamples('w', [{ time: 1e9 }], { ...retention, expireAt: 5 });
      expect(await timesOf(store, 'w')).toEqual([1, 2, 3, 4, 1e9]);
      await store.removeExpired(1e9);
      expect(await timesOf(store, 'w')).toEqual([1, 2, 3, 1e9]);
      expect(await store.workloads()).toMatchObject([{ name: 'w' }]);
    });
  });

  test(`${name}: closing finishes pending writes and refuses later calls`, async () => {
    const store = await open();
    const pending = store.append('etl', { seconds: 1 });
    await store.close();
    expect(await pending).toBe(true);
    await rejectsWith(store.read('etl'), 'STORE_CLOSED');
  });
}
