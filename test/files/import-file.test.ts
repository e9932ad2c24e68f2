import fc from 'fast-check';
import { expect, test } from 'vitest';
import { csvLines, jsonLines } from '../../src/files/export.js';
import { importFile } from '../../src/files/index.js';
import { RuntimeModel } from '../../src/model/index.js';
import { collect, fileOf, newStore, runsIn } from './files.js';

const ALIKE = '1700000000,5\n1700000000,5\n';

test.each([
  ['with times', `time,seconds\n${ALIKE}`, `time,seconds\n1700000900,6\n${ALIKE}`],
  ['without times', 'seconds\n5\n5\n', 'seconds\n5\n5\n5\n'],
  [
    'with row numbers',
    'id,time,seconds\n1,1700000000,5\n2,1700000000,5',
    'id,time,seconds\n1,1700000900,6\n2,1700000000,5',
  ],
  ['with ids', 'id,seconds\na,5\nb,5\nb,5', 'id,seconds\nc,5\na,5'],
])('runs that look alike are kept, and a later export adds only the new: %s', async (_, first, later) => {
  const store = await newStore();
  const add = (content) => importFile(store, fileOf(content), { job: 'etl' });
  expect(await add(first)).toMatchObject({ added: 2, known: 0 });
  expect(await add(first)).toMatchObject({ added: 0, known: 2 });
  expect(await add(later)).toMatchObject({ added: 1 });
  expect(await store.read('etl')).toHaveLength(3);
});

test('ids never change, since stores keep them', async () => {
  const ids = async (content) => (await runsIn(content)).map(({ id }) => id);
  expect([...(await ids(`time,seconds\n${ALIKE}`)), ...(await ids('seconds\n5'))]).toMatchInlineSnapshot(`
    [
      "s44we8-b7060b417827c353",
      "s44we8-b7060b417827c353-2",
      "6b5e490b1dacae29ffcc1816",
    ]
  `);
});

test('one bad row at the end stores nothing, unless it may be skipped', async () => {
  const store = await newStore();
  const path = fileOf(`seconds,status\n${'1,ok\n'.repeat(2500)},ok\n0,ok\n3,running\n2,failed\nsoon,ok\n`);
  await expect(importFile(store, path)).rejects.toThrow('line 2506');
  expect(await importFile(store, path, { skipInvalid: true, dryRun: true })).toMatchObject({
    read: 2501,
    added: 0,
  });
  expect(await store.jobs()).toEqual([]);
  expect(await importFile(store, path, { skipInvalid: true })).toMatchObject({
    added: 2501,
    unsuccessful: 1,
    skipped: [
      { reason: 'no run time', rows: 1, first: 'line 2502' },
      { reason: 'a run time of zero' },
      { reason: 'not run, or not finished' },
      { reason: 'a bad value in "seconds"', first: 'line 2506' },
    ],
  });
});

test('an abort half way stores nothing', async () => {
  const [store, stop] = [await newStore(), new AbortController()];
  const onProgress = ({ fraction }) => fraction > 0.3 && stop.abort(new Error('stop'));
  const path = fileOf(`seconds,note\n${'1,some words to fill it\n'.repeat(5000)}`);
  await expect(importFile(store, path, { onProgress, signal: stop.signal })).rejects.toThrow('stop');
  expect(await store.jobs()).toEqual([]);
});

test('a look ahead for the decimal mark does not count as progress', async () => {
  const fractions = [];
  const path = fileOf(`seconds,note\n${'1.234,some words to fill it\n'.repeat(5000)}`);
  await importFile(await newStore(), path, {
    dryRun: true,
    onProgress: ({ fraction }) => fractions.push(fraction),
  });
  expect(fractions[0]).toBeLessThan(0.5);
  expect(fractions.at(-1)).toBe(1);
});

test('a file with nothing to import, and the store itself, are refused', async () => {
  const store = await newStore();
  await expect(importFile(store, fileOf('seconds,state\n1,pending'))).rejects.toThrow(
    'holds no runs (1 skipped',
  );
  await expect(importFile(store, store.name)).rejects.toThrow('is the store itself');
});

test('resources from separate files make one sample, and a conflict is told', async () => {
  const store = await newStore();
  const add = (field, value) => importFile(store, fileOf(`time,${field}\n1700000000,${value}`));
  await add('cpu', 1);
  expect(await add('io', 2)).toMatchObject({ added: 1 });
  expect(await add('io', 2)).toMatchObject({ known: 1, notes: [] });
  expect(await add('io', 3)).toMatchObject({ known: 1, notes: [expect.stringContaining('other values')] });
  expect(await store.readSamples('data')).toEqual([{ time: 1.7e12, cpu: 1, io: 2 }]);
});

const awkward = fc.constantFrom(
  '=1+1',
  "'quoted",
  '-',
  'N/A',
  ' pad ',
  'a,"b"\r\nc',
  '__proto__',
  'Total',
  '# x',
  '007',
  '@a;b',
  '```',
  '\x1b[2J\x7f\x9b',
  '"q"',
);
const name = fc.oneof(
  awkward,
  fc.string({ unit: 'grapheme', minLength: 1, maxLength: 8 }).filter((text) => !text.includes('\0')),
);
const positive = fc.oneof(fc.double({ min: 1e-9, max: 1e12, noNaN: true }), fc.constantFrom(1.234, 12));
const optional = { requiredKeys: [], noNullPrototype: true };

test.each([
  ['csv', csvLines],
  ['jsonl', jsonLines],
])('any runs come back unchanged from %s', async (_, write) => {
  const model = new RuntimeModel();
  await model.learn({ seconds: 1.234 });
  const run = fc.record(
    {
      id: name,
      seconds: positive,
      outcome: fc.constantFrom('ok', 'failed', 'killed', 'timeout'),
      time: fc.oneof(fc.integer({ min: -8e15, max: 8e15 }), fc.integer({ min: 0, max: 2e12 }), positive),
      host: name,
      size: positive,
      probe: fc.record(
        { cpu: positive, disk: positive, method: name },
        { ...optional, requiredKeys: ['disk'] },
      ),
      signals: fc.dictionary(
        name,
        positive.map((value) => -value),
        { minKeys: 1, maxKeys: 3, noNullPrototype: true },
      ),
      labels: fc.dictionary(name, fc.oneof(name, fc.constant('')), {
        minKeys: 1,
        maxKeys: 3,
        noNullPrototype: true,
      }),
      limitSeconds: positive,
      execution: name,
      beside: fc.dictionary(name, positive, { minKeys: 1, maxKeys: 2, noNullPrototype: true }),
      queuedSeconds: fc.oneof(positive, fc.constant(0)),
      usage: fc.record(
        {
          peakMemory: fc.oneof(positive, fc.constant(0)),
          cpuSeconds: positive,
          outOfMemory: fc.boolean(),
          cpuTrace: fc
            .array(fc.tuple(positive, positive), { maxLength: 3 })
            .map((trace) => trace.sort((a, b) => a[0] - b[0])),
        },
        { ...optional, requiredKeys: ['outOfMemory'] },
      ),
      predicted: fc.constantFrom(model.predict().toJSON(), {
        ...model.predict().toJSON(),
        limitSeconds: 900,
        borrowed: { jobs: 2, runs: 7 },
      }),
    },
    { ...optional, requiredKeys: ['id', 'seconds', 'outcome'] },
  );
  const byId = (runs) => runs.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  await fc.assert(
    fc.asyncProperty(
      name,
      fc.uniqueArray(run, { selector: ({ id }) => id, minLength: 1 }),
      async (job, runs) => {
        const text = (await collect(write(new Map([[job, () => runs]])))).join('');
        expect(text).not.toMatch(/[^\P{Cc}\t\n]/u);
        expect(byId(await runsIn(text))).toEqual(byId(runs.map((each) => ({ job, ...each }))));
      },
    ),
    { numRuns: 40 },
  );
});

test('no exported cell is a formula', async () => {
  const run = {
    id: '+1',
    seconds: 1,
    outcome: 'ok',
    host: '\t@SUM(A1)',
    probe: { method: '-x' },
    signals: { a: -2 },
  };
  const [, row] = await collect(csvLines(new Map([['=cmd', () => [run]]])));
  expect(row).toBe(`'=cmd,'+1,,"'\t@SUM(A1)",1,ok,,,,,'-x,,,,,,,,,,-2\n`);
});

test('an export of a newer version is refused', async () => {
  const line = { format: 'forerun-run', version: 2, job: 'a', id: 'b', seconds: 1, outcome: 'ok' };
  await expect(runsIn(line)).rejects.toThrow('a newer forerun');
});
