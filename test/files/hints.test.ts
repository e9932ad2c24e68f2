import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { addFlags } from '../../src/cli/flags.js';
import { READER_FLAGS, readOptionsOf } from '../../src/cli/reader-options.js';
import { importFile } from '../../src/files/index.js';
import { exportOf, fileOf, newStore, runsIn } from './files.js';

const T = '2025-03-03T10:00:00Z';
const SAR = 'Linux 6.1.0 (b) 03/04/2025 _x86_64_ (4 CPU)\n10:00:01 CPU %user\n10:10:01 all 20.00\n';
const VMSTAT = 'r b swpd bi bo us sy\n0 0 0 1 1 5 5\n0 0 0 1 1 50 5\n';
const DSTAT = '"Dstat 0.7.2 CSV output"\n"total cpu usage",\n"usr","sys"\n1,1\n20,5\n';
const series = (__name__) => ({ metric: { __name__ }, values: [[1.7e9, '1']] });
const RISING = { metric: {}, values: Array.from({ length: 12 }, (_, at) => [1.7e9 + at, `${at}`]) };

// Each flag has to be named by a refusal on the way, and all of them together have to import the file.
test.each([
  [
    readFileSync(exportOf('sacct-no-header.txt')),
    ['--header', 'JobID,JobName,State,Start,Elapsed,NodeList'],
    2,
  ],
  ['7|fit|COMPLETED|00:30:00|\n', ['--header', 'JobID,JobName,State,Elapsed'], 1],
  [`build,ok,${T},12\n`, ['--header', 'job,status,time,seconds'], 1],
  ['12.5s\n13s\n', ['--header', 'seconds'], 2],
  [`time,time,seconds\n${T},${T},5\n`, ['--header', 'time,queued,seconds'], 1],
  [`job,began,over\na,${T},2025-03-03T10:00:05Z\n`, ['--column', 'time=began', '--column', 'end=over'], 1],
  ['job,wallsecs\na,5\n', ['--column', 'seconds=wallsecs'], 1],
  ['duration,runtime\n5,4\n', ['--column', 'seconds=runtime'], 1],
  ['native_id,name,duration\n1,a,5s\n', ['--column', 'seconds=duration'], 1],
  ['seconds,status\n5,weird\n', ['--column', 'outcome='], 1],
  [`time,tenant,cpu\n${T},a,1\n${T},b,2\n`, ['--column', 'workload=tenant'], 2],
  [`time,cpu,cpu_usage\n${T},1,2\n`, ['--column', 'cpu=cpu'], 1],
  ['time,cpu\n10:00:05,1\n', ['--column', 'time=', '--step', '5s'], 1],
  ['seconds,size\n5,large\n', ['--column', 'size='], 1],
  [`command,seconds\n${'x'.repeat(500)},5\n`, ['--column', 'job='], 1],
  [
    [series('container_memory_rss'), series('container_memory_usage_bytes')],
    ['--column', 'memory=container_memory_rss'],
    1,
  ],
  [[series('mine')], ['--column', 'cpu=value'], 1],
  [[RISING], ['--column', 'cpu=value', '--counter'], 11],
  [[RISING], ['--column', 'cpu=value', '--no-counter'], 12],
  [{ Label: 'EBSReadBytes', Datapoints: [{ Timestamp: T, Sum: 600 }] }, ['--step', '5m'], 1],
  ['start (CET),seconds\n2024-03-21 14:30,3\n', ['--time-zone', 'Europe/Berlin'], 1],
  ['duration\n12:34\n', ['--unit', 'seconds=s'], 1],
  ['duration (ticks)\n20\n', ['--unit', 'seconds=ms'], 1],
  [`start,end,duration\n${T},2025-03-03T10:01:00Z,60000\n`, ['--unit', 'seconds=ms'], 1],
  ['duration\n5000000000\n', ['--unit', 'seconds=ns'], 1],
  ['time,seconds\n45372.5,5\n', ['--unit', 'time=d'], 1],
  ['time;seconds\n1741000000.5;117,021\n1741000001.5;98,332\n', ['--decimal', ','], 2],
  ['seconds;host\n1,234;a\n2.5;a\n3,5;a\n', ['--decimal', ','], 3],
  ['time,seconds\n01/02/2024,3\n', ['--date-order', 'dmy'], 1],
  ['time,seconds\n01/02/2024,3\n13/02/2024,3\n02/14/2024,3\n', ['--date-order', 'dmy', '--skip-invalid'], 2],
  [SAR, ['--date-order', 'mdy'], 1],
  [SAR.replace(/.*\n/, ''), ['--start', '2025-03-04'], 1],
  ['time,seconds\n2024-03-21 14:30 CST,3\n', ['--time-zone', 'America/Chicago'], 1],
  ['cpu\n1\n', ['--step', '5s'], 1],
  [VMSTAT, ['--step', '5s'], 1],
  [DSTAT, ['--step', '5s'], 1],
  ['job,seconds\n,s\na,5\n', ['--skip-invalid'], 1],
  ['job,seconds\na,5\nb,soon\nc,1,2\n', ['--skip-invalid'], 1],
  ['{"seconds":1}\n{"seconds":\n', ['--skip-invalid'], 1],
  [
    Buffer.concat([Buffer.from('job,seconds\né,1\n'), Buffer.from('é,2\n', 'latin1')]),
    ['--encoding', 'latin1'],
    2,
  ],
])('%s is imported with %j', async (content, flags, read) => {
  const [store, path] = [await newStore(':memory:'), fileOf(content)];
  const importWith = (given) =>
    importFile(
      store,
      path,
      readOptionsOf(addFlags(new Command(), READER_FLAGS).parse(given, { from: 'user' }).opts()),
    );
  let messages = '';
  for (const [index, flag] of flags.entries()) {
    if (!flag.startsWith('--')) continue;
    messages += await importWith(flags.slice(0, index)).then(
      () => '',
      (error) => error.message,
    );
    expect(messages).toContain(flag);
  }
  expect(await importWith(flags)).toMatchObject({ read });
});

// Here the way out is another export, so the columns that the message names have to be enough.
test.each([
  [
    'JobID|JobName|AllocCPUS|State\n1|a|1|COMPLETED\n',
    /-o (\S+)/,
    (names) => `${names.join('|')}\n1|a|COMPLETED|${T}|00:01:00\n`,
  ],
  [
    [{ databaseId: 1, workflowName: 'CI' }],
    /--json (\S+)/,
    (names) => `${names.join()}\nCI,completed,success,${T},2025-03-03T10:01:00Z\n`,
  ],
  [
    { builds: [{ _class: 'Build', number: 1, url: 'u' }] },
    /allBuilds\[(.*)\]/,
    (names) => ({
      allBuilds: [
        Object.fromEntries([1, 'SUCCESS', false, 1.7e12, 60_000].map((value, at) => [names[at], value])),
      ],
    }),
  ],
])('%j is told what to export', async (content, fields, exportWith) => {
  const { message } = await runsIn(content).catch((error) => error);
  expect(await runsIn(exportWith(fields.exec(message)[1].split(',')))).toMatchObject([{ seconds: 60 }]);
});

test.each([
  ['vm\t1\t2025-03-03 10:00:00 UTC\tall\t%usr\t81.09\n', 'sadf -d'],
  ['{"sysstat": {\n"hosts": []}}', 'sadf -d'],
  ['Linux 6.1.0 (b) 2025-03-03 _x86_64_ (4 CPU)\navg-cpu: %user\n 1.00\n', 'sadf -d'],
  ['JobID|State|Elapsed\n1|COMPLETED|00:2+\n', '--parsable2'],
])('%j is told of %s', async (content, hint) => {
  await expect(importFile(await newStore(':memory:'), fileOf(content))).rejects.toThrow(hint);
});
