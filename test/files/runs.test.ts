import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { inspectFile, readRuns } from '../../src/files/index.js';
import { collect, fileOf, runsIn } from './files.js';

const LINES = [
  'job,start,duration,status,host',
  'etl,2024-03-01 02:00:00,1259.5,ok,zürich',
  'etl,2024-03-01 02:00:00,3.125,ok,zürich',
  'backup,2024-03-14 14:30:00,88.25,failed,oslo',
];
const CLEAN = `${LINES.join('\n')}\n`;
const european = CLEAN.replaceAll(',', ';').replaceAll('.', ',');

describe('a file as people save it', () => {
  test('the clean one', async () => {
    const first = { job: 'etl', time: Date.UTC(2024, 2, 1, 2), outcome: 'ok', host: 'zürich' };
    expect(await runsIn(CLEAN)).toMatchObject([
      { ...first, seconds: 1259.5 },
      { ...first, seconds: 3.125 },
      { job: 'backup', time: Date.UTC(2024, 2, 14, 14, 30), seconds: 88.25, outcome: 'failed', host: 'oslo' },
    ]);
  });

  test.each(
    Object.entries({
      tabs: CLEAN.replaceAll(',', '\t'),
      'decimal commas': european,
      'a sep= line': `sep=;\n${european}`,
      'padded cells': CLEAN.replaceAll(',', ' , '),
      'quotes throughout': CLEAN.replace(/[^,\n]+/g, '"$&"'),
      'a Markdown table': LINES.toSpliced(1, 0, '---,---,---,---,---')
        .map((line) => `| ${line.replaceAll(',', ' | ')} |`)
        .join('\n'),
      'BOM and CRLF': `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`,
      'CR alone': CLEAN.replaceAll('\n', '\r'),
      'UTF-16': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
      'UTF-16, big-endian': Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16(),
      gzip: gzipSync(CLEAN),
      'other names': CLEAN.replace(LINES[0], 'Job Name,STARTED_AT,Run time (s),State,Node'),
      'titles, blanks and a total': `Job report\nDate,2024-04-01\n,,,,\n${LINES.join('\n\n')}\nTotal,,1350.875,,\n`,
      'a stray quote in a title': `# separator=","\n"Nightly\n${CLEAN}`,
      'a stray quote above a quoted header': `"Nightly\n${CLEAN.replace(LINES[0], LINES[0].replace(/\w+/g, '"$&"'))}`,
      'a wrapped header': CLEAN.replace('duration', '"Duration\n(s)"'),
      'a repeated header': LINES.toSpliced(2, 0, LINES[0]).join('\n'),
      'newest first': [LINES[0], ...LINES.slice(1).reverse()].join('\n'),
      'month first, shown by the last row': CLEAN.replace(/2024-03-(\d\d)/g, '03/$1/2024'),
      'day first': CLEAN.replace(/2024-03-(\d\d)/g, '$1/03/2024'),
      'date and time apart': CLEAN.replace('start', 'date,time').replaceAll(' ', ','),
      'epoch ms': CLEAN.replace(/2024[^,]+/g, (date) => Date.parse(`${date}Z`)),
      milliseconds: CLEAN.replace('duration', 'duration_ms').replace(
        /\d+\.\d+/g,
        (seconds) => 1000 * seconds,
      ),
    }),
  )('%s gives the same runs and ids', async (_, content) => {
    expect(await runsIn(content)).toEqual(await runsIn(CLEAN));
  });

  test.each(['latin1', 'utf-16le'])('%s without a byte-order mark has to be named', async (encoding) => {
    const content = Buffer.from(CLEAN, encoding);
    await expect(runsIn(content)).rejects.toThrow('--encoding');
    expect(await runsIn(content, { encoding })).toEqual(await runsIn(CLEAN));
  });

  test('a decimal mark is settled by a row far below', async () => {
    const runs = await runsIn(`seconds;host\n${'1.234;a\n'.repeat(5000)}2,5;a\n`);
    expect([runs.length, runs[0].seconds, runs.at(-1).seconds]).toEqual([5001, 1234, 2.5]);
  });

  test('lines are counted across chunks, CRLF and quoted line ends', async () => {
    const content = `seconds,note\r\n${'1,x\r\n'.repeat(9000)}${'2,"two\r\nlines"\r\n'.repeat(3000)}soon,x\r\n`;
    await expect(runsIn(content)).rejects.toThrow('line 15002, column "seconds": "soon" is not a duration');
  });
});

test.each([
  ['seconds;host\n1,234;a', /line 2, column "seconds".*--decimal/, { decimal: ',' }, 1.234],
  ['seconds;host\n1.234;a', /line 2, column "seconds".*--decimal/, { decimal: ',' }, 1234],
  ['time,seconds\n01/02/2024,3', /line 2, column "time".*--date-order/, { dateOrder: 'dmy' }, 3],
  ['duration,runtime\n5,4', /line 1.*--column seconds=/, { columns: { seconds: 'runtime' } }, 4],
  ['job,time\netl,12.5', /line 1.*--column seconds=/, { columns: { seconds: 'time' } }, 12.5],
  ['duration (ticks)\n20', /line 1.*--unit seconds=/, { units: { seconds: 'ms' } }, 0.02],
  ['1711031405,7\n1711031406,7', /--header/, { header: ['time', 'seconds'] }, 7],
  ['job,seconds\na,1\nb,2', undefined, { job: 'b' }, 2],
])('%j is settled by a flag', async (content, message, options, seconds) => {
  if (message)
    await expect(runsIn(content)).rejects.toMatchObject({
      code: 'AMBIGUOUS_FILE',
      message: expect.stringMatching(message),
    });
  expect((await runsIn(content, options))[0].seconds).toBe(seconds);
});

test.each([
  ['', 'INVALID_FILE', 'empty'],
  ['PK\x03\x04rest', 'INVALID_FILE', 'save the sheet as CSV'],
  ['time,seconds\n1711031405,1,5', 'INVALID_FILE', 'line 2: it has 3 columns'],
  ['seconds,note\n1,a\n2,"open\n3,b', 'INVALID_FILE', 'line 3: a quote opens'],
  ['{"seconds":1}\n{"seconds":', 'INVALID_FILE', 'line 2: it is not valid JSON'],
  ['seconds,status\n1,weird', 'INVALID_FILE', '--column outcome='],
  ['time,cpu\n1,2', 'INVALID_FILE', 'it holds usage, not runs'],
  ['time,seconds\n1711031405,1\n60,1', 'INVALID_FILE', 'same start'],
])('%j is refused', async (content, code, message) => {
  await expect(runsIn(content)).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
});

test('long lines and large documents are refused', async () => {
  const long = 'x'.repeat(2 ** 20 + 10);
  for (const content of [long, `seconds\n${'1\n'.repeat(2000)}${long}`, gzipSync(`[${' '.repeat(2 ** 25)}]`)])
    await expect(runsIn(content)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});

test('a name renames one job, and never merges several', async () => {
  expect(await runsIn('job,seconds\na,1', { job: 'b' })).toMatchObject([{ job: 'b' }]);
  await expect(runsIn(CLEAN, { job: 'all' })).rejects.toThrow('"etl", "backup"');
  expect(await runsIn(CLEAN, { job: 'all', columns: { job: '' } })).toHaveLength(3);
});

test('probes, signals and size; what is empty stays unknown', async () => {
  const content = 'time,t_cpu,t_mem,psi_cpu,runnable,size,queue,t_app\n1711031405.268,0.03,,0.5,0,,7,0.2';
  expect(await runsIn(content, { signals: ['queue'], host: 'h' })).toEqual([
    {
      job: 'data',
      id: expect.any(String),
      time: 1711031405268,
      host: 'h',
      seconds: 0.2,
      outcome: 'ok',
      probe: { cpu: 0.03 },
      signals: { psi_cpu: 0.5, runnable: 0, queue: 7 },
    },
  ]);
});

test('a start and an end give the run time, and an end gives the start', async () => {
  const expected = [{ time: 1711031400000, seconds: 5 }];
  expect(await runsIn('start,end\n1711031400,1711031405')).toMatchObject(expected);
  expect(await runsIn('finished_at,seconds\n1711031405,5')).toMatchObject(expected);
});

test('JSON Lines with nested and differing fields', async () => {
  const content =
    '{"event":"boot"}\n{"seconds":2,"probe":{"cpu":0.1},"size":NaN}\n{"durationMs":500,"exit_code":1}';
  expect(await runsIn(content)).toMatchObject([
    { seconds: 2, probe: { cpu: 0.1 } },
    { seconds: 0.5, outcome: 'failed' },
  ]);
});

test('hyperfine', async () => {
  const results = [
    { command: 'gzip a', mean: 9, times: [1.5, 1.5, 0.25], exit_codes: [0, 2, null] },
    { command: 'xz a', times: [4] },
  ];
  expect((await runsIn({ results })).map(({ job, seconds, outcome }) => [job, seconds, outcome])).toEqual([
    ['gzip a', 1.5, 'ok'],
    ['gzip a', 1.5, 'failed'],
    ['gzip a', 0.25, 'killed'],
    ['xz a', 4, 'ok'],
  ]);
});

describe('sacct', () => {
  const rows = [
    ['JobID', 'JobName', 'State', 'Start', 'Elapsed', 'ExitCode'],
    ['7_1', 'fold', 'COMPLETED', '2025-05-02T08:00:00', '2-00:00:09', '0:0'],
    ['7_1.batch', 'batch', 'COMPLETED', '2025-05-02T08:00:00', '2-00:00:09', '0:0'],
    ['8', 'fold', 'CANCELLED by 12', '2025-05-03T08:00:00', '05:10', '0:15'],
    ['9', 'fold', 'TIMEOUT', '2025-05-04T08:00:00', '01:00:00', '0:0'],
    ['10', 'fold', 'RUNNING', '2025-05-05T08:00:00', '00:10:00', '0:0'],
    ['11', 'fold', 'CANCELLED', 'None', '00:00:00', '0:0'],
  ];
  const aligned = rows
    .toSpliced(1, 0, Array(6).fill('-'.repeat(19)))
    .map((row) => row.map((cell) => cell.padStart(19)).join(' '));
  test.each(
    [rows.map((row) => row.join('|')), rows.map((row) => `${row.join('|')}|`), aligned].map((lines) =>
      lines.join('\n'),
    ),
  )('layout %#', async (content) => {
    expect(await runsIn(content, { timeZone: 'Europe/Berlin' })).toMatchObject([
      { job: 'fold', seconds: 172_809, outcome: 'ok', time: Date.UTC(2025, 4, 2, 6) },
      { seconds: 310, outcome: 'killed' },
      { seconds: 3600, outcome: 'timeout' },
    ]);
  });
});

test('Nextflow traces, pretty and raw, use realtime', async () => {
  const trace = (row) =>
    `task_id\thash\tname\tstatus\tsubmit\tduration\trealtime\n1\tab/12\tindex (s1)\t${row}`;
  const pretty = trace('COMPLETED\t2025-05-02 08:00:00.500\t9m 2s\t1m 5s');
  expect(await inspectFile(fileOf(pretty))).toEqual({ format: 'nextflow', holds: 'runs' });
  expect(await runsIn(pretty)).toMatchObject([{ job: 'index', seconds: 65, time: 1746172800500 }]);
  expect(await runsIn(trace('CACHED\t1746172800500\t542000\t65000'))).toEqual(await runsIn(pretty));
});

test('a large file comes in order of time, whether or not it is in order', async () => {
  const rows = Array.from({ length: 52_000 }, (_, row) => `${1.7e9 + row},1\n`).join('');
  for (const last of [1.8e9, 1.6e9]) {
    const times = (await runsIn(`time,seconds\n${rows}${last},1`)).map(({ time }) => time);
    expect(times).toHaveLength(52_001);
    expect(times.every((time, index) => index === 0 || time > times[index - 1])).toBe(true);
  }
});

test('bad options and an aborted signal reject', async () => {
  for (const options of [
    { timeZone: 'Mars' },
    { columns: { speed: 'x' } },
    { units: { cpu: 'ms' } },
    { cores: 0 },
    { timezone: 'UTC' },
  ])
    await expect(runsIn(CLEAN, options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(runsIn(CLEAN, { columns: { size: 'bytes' } })).rejects.toThrow('there is no column "bytes"');
  await expect(runsIn(CLEAN, { signal: AbortSignal.abort(new Error('stop')) })).rejects.toThrow('stop');
  await expect(collect(readRuns(`${fileOf('')}.gone`))).rejects.toMatchObject({ code: 'NOT_FOUND' });
});
