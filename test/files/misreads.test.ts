import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { csvLines } from '../../src/files/export.js';
import { collect, exportOf, runsIn, usageIn } from './files.js';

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

test.each([
  ['signal', 'SIGKILL', '0', 'killed'],
  ['term_sig', '15', '', 'killed'],
  ['timed_out', 'True', 'False', 'timeout'],
  ['timeout', 'yes', '600', 'timeout'],
  ['OOMKilled', 'true', 'false', 'killed'],
])('a run with exit code 0 died if "%s" is %s', async (column, died, lived, outcome) => {
  const runs = await runsIn(`seconds,exit,${column}\n5,0,${died}\n6,0,${lived}\n`);
  expect(runs).toMatchObject([{ outcome }, { outcome: 'ok' }]);
});

test.each([
  ['0001-01-01T00:00:00Z', '2025-03-03T10:00:00Z'],
  ['1969-12-31 19:00:00', '2025-03-03T10:00:00Z'],
  ['2025-03-03T10:00:00Z', '0000-00-00 00:00:00'],
  ['0', '1741000000'],
  ['1741000000', '-1'],
  ['1741000009', '1741000000'],
  ['1700000000', '1741000000'],
])('from %s to %s is no run, even in the first row', async (start, end) => {
  const skipped = [];
  const runs = await runsIn(`start,end\n${start},${end}\n1741000000,1741000005\n`, {
    onSkip: (reason) => skipped.push(reason),
  });
  expect([runs.map(({ seconds }) => seconds), skipped.length]).toEqual([[5], 1]);
});

test('an error message is a failure where nothing else tells', async () => {
  const runs = await runsIn('seconds,error\n5,disk full\n6,\n7,0.25\n');
  expect(runs.map(({ outcome }) => outcome)).toEqual(['failed', 'ok', 'ok']);
});

test('a recording may start at zero', async () => {
  expect(await runsIn('start,end\n0,5\n10,12\n')).toMatchObject([{ time: 0, seconds: 5 }, { seconds: 2 }]);
});

test('a row that is left out anyway may be unreadable', async () => {
  const rows = [
    'a,running,soon,soon',
    'a,running',
    'a,ok,soon,',
    'a,ok,soon,0',
    'b,ok,soon,soon',
    'Total,,,many',
    'a,ok,2025-03-03,5',
  ];
  expect(await runsIn(`job,status,start,seconds\n${rows.join('\n')}`, { job: 'a' })).toMatchObject([
    { seconds: 5 },
  ]);
});

describe('117,021', () => {
  test('follows its own column', async () => {
    const runs = await runsIn('time;seconds\n1741000000.5;117,021\n1741000001.5;98,5\n');
    expect(runs).toMatchObject([{ seconds: 117.021 }, { seconds: 98.5 }]);
  });

  test.each([
    ['whole numbers beside it, and decimal commas elsewhere', 'size;seconds\n0,5;117,021\n0,5;950\n'],
    [
      'decimal points, and decimal commas in a column that is not read',
      'size\tseconds\tload\n0.5\t117,021\t0,75\n',
    ],
  ])('is not guessed with %s', async (_, content) => {
    await expect(runsIn(content)).rejects.toThrow(/"117,021".*--decimal/);
  });
});

test('labels, limits and usage from any table; a column that was not asked for refuses nothing', async () => {
  const content =
    'seconds,codec,label:level,limit,Peak Memory (MB),cpu_time,pipeline_id\n5,none,3,1h,2,4.5,p1\n6,,,soon,,,\n';
  const [first, second] = await runsIn(content, { labels: ['codec'] });
  expect(first).toMatchObject({
    labels: { codec: 'none', level: '3' },
    limitSeconds: 3600,
    usage: { peakMemory: 2 ** 21, cpuSeconds: 4.5 },
    execution: 'p1',
  });
  expect(Object.keys(second)).toEqual(['job', 'id', 'seconds', 'outcome']);
  expect(await notesOf(runsIn, content)).toContainEqual(expect.stringContaining('"limit" were left out'));
  await expect(runsIn(content, { columns: { limitSeconds: 'limit' } })).rejects.toThrow('line 3');
  await expect(runsIn(content, { labels: ['branch'] })).rejects.toThrow('there is no column "branch"');
});

test('a label or a job may be named like a total', async () => {
  const content = `${readFileSync(exportOf('label-like-a-total.csv'))}mean,build,7\nTotal,,22\n`;
  const runs = await runsIn(content, { labels: ['branch'] });
  expect(runs.map(({ seconds }) => seconds)).toEqual([4, 6, 5, 7]);
});

test('a wait is read from its own column, or from the time of submission', async () => {
  expect(await runsIn('seconds,wait_time\n5,0\n5,2m\n')).toMatchObject([
    { queuedSeconds: 0 },
    { queuedSeconds: 120 },
  ]);
  const content = 'asked,start,seconds\n1741000000,1741000030,5\n';
  expect(await runsIn(content, { columns: { submitted: 'asked' } })).toMatchObject([{ queuedSeconds: 30 }]);
});

test('a run that failed at its limit, or under `timeout`, timed out', async () => {
  const runs = await runsIn('seconds,exit,limit\n601,143,600\n300,1,600\n599,0,600\n60,124,\n');
  expect(runs.map(({ outcome }) => outcome)).toEqual(['timeout', 'failed', 'ok', 'timeout']);
});

describe('a clock that repeats itself', () => {
  const timeZone = 'Europe/Berlin';

  test('a run may end in the repeated hour', async () => {
    const runs = await runsIn(readFileSync(exportOf('dst-runs.csv')), { timeZone });
    expect(runs.map(({ seconds }) => seconds)).toEqual([1800, 1800, 10_800, 1800]);
  });

  test.each([1, 5, 30, 60])(
    'samples every %i minutes keep their instants, in either order',
    async (minutes) => {
      const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
      const times = Array.from({ length: 300 / minutes + 1 }, (_, at) =>
        Date.UTC(2025, 9, 25, 22, at * minutes),
      );
      const rows = times.map((time, at) => `${format.format(time)},${at},${at}`);
      for (const order of [rows, rows.toReversed()]) {
        const content = `time,cpu,load\n${order.join('\n')}`;
        expect(await usageIn(content, { timeZone })).toMatchObject(times.map((time, cpu) => ({ time, cpu })));
        expect(await usageIn(content)).toHaveLength(times.length - 60 / minutes);
      }
    },
  );

  test('a second that occurs twice keeps its first sample', async () => {
    const content = 'time,cpu,load\n1741000000,1,7\n1741000001,2,8\n1741000001,3,9\n1741000003,4,9\n';
    expect(await usageIn(content)).toMatchObject([{ cpu: 1 }, { cpu: 2 }, { cpu: 4 }]);
  });

  test('rows of numbered workloads are no such accident', async () => {
    const rows = Array.from({ length: 40 }, (_, at) => `${1741000000 + (at >> 1)},${at % 2},${at}`);
    await expect(usageIn(`time,tenant,cpu\n${rows.join('\n')}`)).rejects.toThrow('--column workload=');
  });
});

describe('a file of an unknown program', () => {
  test('is not merged into one job by guesswork', async () => {
    const content = { data: ['a', 'b'].map((slug) => ({ seconds: 5, project: { slug } })) };
    await expect(runsIn(content)).rejects.toThrow(/"project.slug".*--column job=/);
    expect(await runsIn(content, { columns: { job: 'project.slug' } })).toMatchObject([
      { job: 'a' },
      { job: 'b' },
    ]);
    expect(await runsIn(content, { job: 'all' })).toHaveLength(2);
    expect(await runsIn({ data: [{ seconds: 5 }, { seconds: 6 }] })).toHaveLength(2);
  });

  test.each([
    '2025-03-03 10:00:00 INFO starting the server\n2025-03-03 10:00:02 WARN no cache, going on\n',
    'apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: backup\n',
    'colour,shape\nred,round\n',
    '<?xml version="1.0"?>\n<testsuite time="3"/>',
    { name: 'app', version: '1.2.3', scripts: { test: 'vitest' } },
    { suites: [{ title: 'a', retries: 2, specs: [{ duration: 5 }] }] },
  ])('%j is told the sources, and no flag', async (content) => {
    const { code, message } = await runsIn(content).catch((error) => error);
    expect([code, message]).toEqual(['INVALID_FILE', expect.stringMatching(/airflow, argo, .*vmstat$/)]);
    expect(message).not.toContain(' --');
  });
});
