import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Forerun } from '../../../src/index.js';
import { scratchFolder } from '../../support/folders.js';

async function open() {
  const forerun = await Forerun.open({ store: ':memory:', probe: false });
  onTestFinished(() => forerun.close());
  return forerun;
}

const outcomes = ({ results }) => results.map(({ outcome }) => outcome);

test('functions run within the workers, after what they depend on, and give their values', async () => {
  const forerun = await open();
  const seen = { now: 0, most: 0, order: [] };
  const task = (id, after) => ({
    ...{ id, after, job: 'step' },
    async run() {
      seen.most = Math.max(seen.most, ++seen.now);
      await delay(10);
      seen.now--;
      return (seen.order.push(id), id.toUpperCase());
    },
  });
  const { ok, results } = await forerun.batch(
    [task('z', ['a', 'f']), ...[...'abcdef'].map((id) => task(id))],
    { workers: 3 },
  );
  expect([ok, seen.most]).toEqual([true, 3]);
  expect(results.map(({ value }) => value).join('')).toBe('ZABCDEF');
  expect(seen.order.indexOf('z')).toBeGreaterThan(Math.max(seen.order.indexOf('a'), seen.order.indexOf('f')));
});

test('a failure is retried, and when it lasts cancels only what depends on it', async () => {
  const forerun = await open();
  let tries = 0;
  const fail = () => Promise.reject(new Error('no'));
  const batch = await forerun.batch(
    [
      () => tries++ || fail(),
      fail,
      { run: () => 1, after: ['2'] },
      { run: () => delay(5000), timeoutSeconds: 0.01 },
      { command: ['no-such-program'] },
    ],
    { retries: 1 },
  );
  expect(outcomes(batch)).toEqual(['ok', 'failed', 'cancelled', 'timeout', 'failed']);
  expect(batch.results.map(({ attempts }) => attempts)).toEqual([2, 2, 0, 2, 2]);
  expect([batch.ok, batch.results[1].error.message, batch.results[4].error.code]).toEqual([
    false,
    'no',
    'COMMAND_NOT_STARTED',
  ]);
});

test('halt starts nothing after the first failure', async () => {
  const batch = await (await open()).batch(['exit 1', 'exit 1', 'exit 1'], { workers: 1, halt: true });
  expect(outcomes(batch).sort()).toEqual(['cancelled', 'cancelled', 'failed']);
});

test.each([
  [[{ command: 'touch ran', after: ['2'] }, { command: 'touch ran', after: ['1'] }, 'touch ran'], /cycle/],
  [['touch ran', { command: 'true', after: ['nobody'] }], /nobody/],
  [['touch ran', { comand: 'true' }], /Did you mean command/],
  [['touch ran', { id: '1', command: 'true' }], /unique/],
  [['touch ran', {}], /Task 2 needs/],
  [['touch ran', { command: 'true', labels: 'fast' }], /Task 2: labels/],
  ['touch ran', /tasks must be a list/],
])('a bad batch is refused before anything runs: %j', async (tasks, message) => {
  const cwd = scratchFolder();
  await expect((await open()).batch(tasks, { cwd })).rejects.toThrow(message);
  expect(() => readFileSync(join(cwd, 'ran'))).toThrow('ENOENT');
});

test('resume runs what has not succeeded, and whatever comes after that', async () => {
  const [forerun, cwd] = [await open(), scratchFolder()];
  const tasks = (second) => [
    'echo a >> log',
    second,
    { command: 'echo c >> log', after: ['2'] },
    'echo a >> log',
  ];
  expect(outcomes(await forerun.batch(tasks('true'), { cwd }))).toEqual(['ok', 'ok', 'ok', 'ok']);
  expect(outcomes(await forerun.batch(tasks(':'), { cwd, resume: true }))).toEqual([
    'skipped',
    'ok',
    'ok',
    'skipped',
  ]);
  // A success does not outlive a later failure of the same command.
  const flaky = ['test ! -e broken', 'touch broken'];
  await forerun.batch([flaky[0]], { cwd });
  await forerun.batch([{ command: flaky[0], after: ['2'] }, flaky[1]], { cwd });
  expect(outcomes(await forerun.batch(flaky, { cwd, resume: true }))).toEqual(['failed', 'skipped']);
});

test('only the standard output of the last attempt is delivered', async () => {
  const [forerun, cwd] = [await open(), scratchFolder()];
  const got = { stdout: '', stderr: '' };
  const onOutput = ({ stream, bytes }) => (got[stream] += Buffer.from(bytes));
  await forerun.batch(['echo out; echo err >&2; test -e tried || { touch tried; exit 1; }'], {
    cwd,
    retries: 1,
    onOutput,
  });
  expect(got).toEqual({ stdout: 'out\n', stderr: 'err\nerr\n' });
});

test('an abort reaches the functions, and the batch rejects with its reason', async () => {
  const stop = new AbortController();
  let started = 0;
  const run = ({ signal }) => (started++, stop.abort('enough'), delay(5000, 0, { signal }));
  await expect((await open()).batch([run, run, run], { workers: 1, signal: stop.signal })).rejects.toBe(
    'enough',
  );
  expect(started).toBe(1);
});

test('an abort ends a batch whose reader has stalled', async () => {
  const stop = new AbortController();
  const onOutput = () => new Promise(() => stop.abort('enough'));
  await expect((await open()).batch(['echo a'], { onOutput, signal: stop.signal })).rejects.toBe('enough');
});

test('commands that follow each other keep their output and usage apart, even from one that leaves a process', async () => {
  const got = {};
  const onOutput = ({ id, bytes }) => (got[id] = (got[id] ?? '') + Buffer.from(bytes));
  const lines = [
    `${process.execPath} -p 1`,
    '(sleep 0.1; echo late) & echo 2',
    ...[3, 4, 5, 6, 7, 8].map((n) => `sleep 0.03; echo ${n}`),
  ];
  const tasks = lines.map((command, index) => ({ command, after: index > 0 ? [String(index)] : [] }));
  const { results } = await (await open()).batch(tasks, { onOutput });
  for (const id of '1345678') expect(got[id]).toBe(`${id}\n`);
  const [first, ...others] = results.map(({ usage }) => usage?.peakMemory ?? 0);
  expect(Math.max(...others)).toBeLessThanOrEqual(first / 2);
});
