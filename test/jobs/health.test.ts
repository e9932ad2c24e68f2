import { describe, expect, test } from 'vitest';
import { Random } from '../../src/core/random.js';
import { open } from './support.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const MONDAY = Date.UTC(2025, 0, 6, 2);
const GiB = 2 ** 30;

const every = (step, count, runOf = () => ({})) =>
  Array.from({ length: count }, (_, index) => ({
    time: MONDAY + index * step,
    seconds: 60,
    ...runOf(index),
  }));
const onWeekdays = ({ time }) => new Date(time).getUTCDay() % 6 !== 0;

/** Resolves to a function that gives the job's health so long after its last run. */
async function jobOf(runs) {
  let now = 0;
  const { forerun, store } = await open({ now: () => now });
  await store.appendAll(runs.map((run) => ({ job: 'job', run })));
  return async (after = MINUTE) => {
    now = runs.at(-1).time + after;
    return (await forerun.health())[0];
  };
}

describe('a nightly job', () => {
  const failed = { outcome: 'failed' };
  test.each([
    ['that is steady', () => ({}), 'ok'],
    ['whose last run failed', (day) => day === 30 && failed, 'failing', 'the last run failed'],
    ['that has failed all week', (day) => day > 23 && failed, 'failing', 'the last 7 runs failed'],
    ['that has recovered', (day) => day > 5 && day < 30 && failed, 'ok'],
    ['that fails now and then', (day) => [2, 8, 19, 30].includes(day) && failed, 'ok'],
    [
      'that is killed every Sunday',
      (day) => day % 7 === 6 && { outcome: 'killed' },
      'failing',
      /three weeks/,
    ],
    [
      'that often times out',
      (day) => [9, 20, 27].includes(day) && { outcome: 'timeout' },
      'timing-out',
      /3 of the last 25/,
    ],
    ['whose Sundays were mended', (day) => day % 7 === 6 && day < 27 && { outcome: 'killed' }, 'ok'],
    [
      'out of memory',
      (day) => day === 30 && { outcome: 'killed', usage: { outOfMemory: true } },
      'failing',
      /memory/,
    ],
    ['close to its time limit', () => ({ limitSeconds: 64 }), 'near-limit', /94 % of their time limit/],
    ['that was slow twice', (day) => ({ limitSeconds: 80, seconds: day > 28 ? 68 : 60 }), 'ok'],
    ['whose limit was raised', (day) => ({ limitSeconds: day < 30 ? 64 : 120 }), 'ok'],
    [
      'growing into its memory',
      (day) => ({ usage: { peakMemory: (0.6 + day / 100) * GiB, memoryLimit: GiB } }),
      'near-limit',
      /memory limit of 1 GiB/,
    ],
    [
      'whose file cache fills its memory',
      () => ({ usage: { peakMemory: 0.99 * GiB, memoryLimit: GiB } }),
      'ok',
    ],
  ])('%s', async (_, runOf, state, reason) => {
    const health = await (await jobOf(every(DAY, 31, runOf)))();
    expect(health.state).toBe(state);
    if (reason) expect(health.reason).toMatch(reason);
  });
});

test.each([
  ['job', 2],
  ['machine', 1],
])('a slowdown is put down to the %s, and in time is the new normal', async (cause, work) => {
  const runOf = (day) => ({
    seconds: (day < 30 ? 60 : 120) + (day % 3),
    usage: { cpuSeconds: 58 * (day < 30 ? 1 : work) },
  });
  expect(await (await jobOf(every(DAY, 38, runOf)))()).toMatchObject({ state: 'slower', cause });
  expect(await (await jobOf(every(DAY, 75, runOf)))()).toMatchObject({ state: 'ok' });
});

describe('a job is missing well past its usual gap', () => {
  const office = ({ time }) => onWeekdays({ time }) && Math.abs(new Date(time).getUTCHours() - 12) <= 3;
  test.each([
    ['nightly', every(DAY, 10), 1.2 * DAY, 2 * DAY],
    ['every five minutes', every(5 * MINUTE, 100), 6 * MINUTE, HOUR],
    ['weekly', every(7 * DAY, 8), 8 * DAY, 12 * DAY],
    ['on weekdays, after a Friday', every(DAY, 19).filter(onWeekdays), 3.2 * DAY, 4 * DAY],
    ['on weekdays, after a Tuesday', every(DAY, 23).filter(onWeekdays), 1.2 * DAY, 2 * DAY],
    ['on weekdays, at its first weekend', every(DAY, 5), 3.2 * DAY, 5 * DAY],
    ['in office hours, after a Friday', every(HOUR, 19 * 24).filter(office), 2.7 * DAY, 4.5 * DAY],
  ])('%s', async (_, runs, early, late) => {
    const healthAfter = await jobOf(runs);
    expect(await healthAfter(early)).toMatchObject({ state: 'ok' });
    expect(await healthAfter(late)).toMatchObject({ state: 'missing' });
  });

  test('but one batch of tasks is no schedule', async () => {
    expect(await (await jobOf(every(1000, 50)))(30 * DAY)).toMatchObject({ state: 'ok' });
  });
});

test('a noisy job under its recommended limits raises no alarm in 150 runs', async () => {
  let now = MONDAY;
  const random = new Random(3);
  const { forerun } = await open({ now: () => now });
  const states = new Set();
  for (let run = 0; run < 150; run++, now += DAY * (0.8 + 0.4 * random.next())) {
    const { seconds: limitSeconds, memory: memoryLimit } = run < 5 ? {} : await forerun.recommend('job');
    const usage = { peakMemory: GiB * Math.exp(0.02 * random.normal()), memoryLimit };
    if (run > 0) states.add((await forerun.health())[0].state);
    await forerun.record('job', {
      time: now,
      seconds: 600 * Math.exp(0.1 * random.normal()),
      limitSeconds,
      usage,
    });
  }
  expect([...states]).toEqual(['ok']);
});

test('the unwell come first, and a job that does not exist is an error', async () => {
  const { forerun } = await open();
  await forerun.record('a', { seconds: 1 });
  await forerun.record('b', { seconds: 1, outcome: 'timeout' });
  expect(await forerun.health()).toMatchObject([
    { job: 'b', state: 'timing-out', lastRun: { outcome: 'timeout' } },
    { job: 'a', state: 'ok' },
  ]);
  await expect(forerun.health({ jobs: ['c'] })).rejects.toMatchObject({ code: 'NOT_FOUND' });
});
