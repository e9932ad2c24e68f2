import { describe, expect, test } from 'vitest';
import { csvLines } from '../../src/import/export.js';
import { collect, runsIn, usageIn } from './files.js';

async function notesOf(read, content, options) {
  const notes = [];
  await read(content, { ...options, onNote: (note) => notes.push(note) });
  return notes;
}

describe('outcomes', () => {
  test.each([
    ['success', '1.0', '0.0'],
    ['success', 't', 'f'],
    ['failed', 'false', 'TRUE'],
    ['failed', '0', '1'],
    ['state', 'success', 'up_for_retry'],
  ])('in a column "%s", %s went well and %s did not', async (column, good, bad) => {
    expect(await runsIn(`seconds,${column}\n5,${good}\n6,${bad}\n`)).toMatchObject([
      { outcome: 'ok' },
      { outcome: 'failed' },
    ]);
  });

  test('a count of passed tests is no exit code', async () => {
    await expect(runsIn('seconds,passed\n5,120\n')).rejects.toThrow(
      /line 2, column "passed".*--column outcome=/,
    );
  });

  test('a status that is taken as an exit code is told of', async () => {
    expect(await notesOf(runsIn, 'seconds,status\n5,1\n')).toEqual([expect.stringContaining('exit codes')]);
    expect(await notesOf(runsIn, 'seconds,exit_code\n5,1\n')).toEqual([]);
  });

  test('a task that never started is skipped', async () => {
    const content =
      'state,start_date,end_date\nupstream_failed,,\nsuccess,2024-03-01 10:00,2024-03-01 10:02\n';
    expect(await runsIn(content)).toMatchObject([{ seconds: 120 }]);
  });
});

describe('a bare run time beside a start and an end', () => {
  const file = (duration, end = '2024-03-01 10:01:00') =>
    `start,end,duration\n2024-03-01 10:00:00,${end},${duration}\n`;

  test('is refused where it cannot be seconds', async () => {
    await expect(runsIn(file(60_000), { skipInvalid: true })).rejects.toThrow(
      /line 2, column "duration".*--unit seconds=ms/,
    );
    expect(await runsIn(file(60_000), { units: { seconds: 'ms' } })).toMatchObject([{ seconds: 60 }]);
  });

  test.each(['2024-03-01 10:01:00', '2024-03-01 10:00:00', '', 'later'])(
    'stands beside the end "%s"',
    async (end) => {
      expect(await runsIn(file(500, end))).toMatchObject([{ seconds: 500 }]);
    },
  );
});

test('a date and time in twelve digits is no epoch', async () => {
  expect(await runsIn('time,seconds\n202403011030,5\n')).toMatchObject([
    { time: Date.UTC(2024, 2, 1, 10, 30) },
  ]);
});

test('CPU without a unit is said to be cores', async () => {
  const content = 'time,cpu\n2024-03-01T10:00:00Z,55.5\n';
  expect(await notesOf(usageIn, content)).toEqual(['"cpu" was read as cores (--unit cpu=%).']);
  expect(await usageIn(content, { units: { cpu: '%' }, cores: 2 })).toMatchObject([{ cpu: 1.11 }]);
});

test('an export imports with nothing assumed', async () => {
  const lines = await collect(csvLines(new Map([['etl', () => [{ id: 'a', seconds: 5, outcome: 'ok' }]]])));
  expect(await notesOf(runsIn, lines.join(''))).toEqual([]);
});
