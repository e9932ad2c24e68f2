import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { importFile, inspectFile } from '../../src/files/index.js';
import { exportOf, fileOf, newStore, runsIn, usageIn } from './files.js';

const MiB = 2 ** 20;
const near = (value) => expect.closeTo(value, 9);
const lines = (...each) => `${each.join('\n')}\n`;

const RUNS = {
  'sacct-cut-array-ids.txt': Array(3).fill({
    job: 'sweep',
    seconds: 1200,
    usage: { peakMemory: 1200 * 1024 },
  }),
  'parallel-signal.tsv': [{ seconds: 600.12, outcome: 'ok' }, { outcome: 'killed' }, { outcome: 'timeout' }],
  'airflow-task-instance.csv': [
    { job: 'sales.extract', seconds: 30, outcome: 'ok', execution: 'scheduled__2025-03-03T00:00:00+00:00' },
    { job: 'sales.train', seconds: 3600, outcome: 'ok', labels: { operator: 'PythonOperator' } },
    { job: 'sales.extract', seconds: 32, outcome: 'failed' },
  ],
  'sacct-ntasks.txt': [{ usage: { peakMemory: 14_400 * MiB, cpuSeconds: 4740, tasks: 8 } }],
  'sacct-mem-per-cpu.txt': [
    { usage: { peakMemory: 32_000 * MiB, outOfMemory: true, memoryPerCore: true, cores: 8 } },
  ],
  'nextflow-timeout.txt': [{ outcome: 'timeout', limitSeconds: 3600 }, { outcome: 'ok' }],
  'gh-rerun-jobs.json': [600, 40, 45].map((seconds) => ({ seconds, queuedSeconds: 5 })),
  'gh-rerun-runs.json': [
    { seconds: 610, labels: { attempt: 'first' } },
    { seconds: 55, labels: { attempt: 'rerun' } },
  ],
  'no-break-space.csv': Array(2).fill({ job: 'nightly build' }),
  'wrapped-first-line.json': [10, 20, 30].map((seconds) => ({ job: 'a', seconds })),
  'dbt-run_results.json': [
    { job: 'model.shop.orders', seconds: 600.5, time: Date.UTC(2025, 2, 3, 10), execution: 'run-1' },
    { job: 'test.shop.orders_not_null', seconds: 0.4, outcome: 'ok' },
  ],
  'buildkite-builds.json': ['app', 'docs', 'app'].map((job) => ({ job })),
  'circleci-v1-builds.json': [
    { job: 'build', seconds: 120 },
    { job: 'test', seconds: 1200 },
  ],
  'kubernetes-jobs.json': [
    { job: 'backup', seconds: 300, outcome: 'ok', limitSeconds: 600 },
    { job: 'backup', seconds: 600, outcome: 'timeout' },
  ],
  'argo-workflows.json': [{ job: 'etl', seconds: 240, outcome: 'ok' }],
  'epoch-start.csv': [{ seconds: 300 }],
  'jenkins-job.json': [{ job: 'nightly', seconds: 298.7 }, { seconds: 312.45 }],
  'gh-run-list.json': [
    { job: 'Deploy', seconds: 60 },
    { job: 'CI', seconds: 390 },
  ],
  'snakemake-benchmark.tsv': [
    { seconds: 125.5, usage: { peakMemory: Math.round(800.1 * MiB), cpuSeconds: 119.2 } },
  ],
};
const cpu = (...shares) => shares.map((share) => ({ cpu: near(share) }));
const USAGE = {
  'vmstat-appended.log': cpu(0.65, 0.66, 0.67, 0.65),
  'vmstat-guest.log': cpu(0.9, 0.9),
  'sadf-all.txt': cpu(0.25, 0.45),
  'sar-u.txt': cpu(1, 1.8),
  'sar-16-cpus.txt': cpu(8, 12),
  'sadf-short.txt': [
    { cpu: 0.25, io: 512_000, memory: 1_024_000_000 },
    { cpu: 0.45, io: 1_536_000, memory: 1_126_400_000 },
  ],
  'dstat-cpu-list.csv': cpu(0.5, 0.25),
  'prom-counter-dip.json': cpu(0.5, 0.5, 0.5, 0.5),
  'prom-restarted-container.json': [
    ...Array(8).fill({ memory: 1e9 }),
    { memory: 9e8 },
    ...Array(6).fill({ cpu: 0.5, memory: 9e8 }),
  ],
  'dstat.csv': [{ workload: 'box1', time: 1741000005000, cpu: 0.45 }],
  'docker-stats.csv': [
    { workload: 'shop-web-1', cpu: 0.125, memory: 20 * MiB },
    { cpu: 1.1, memory: 24 * MiB },
  ],
};

describe.each([
  ...Object.entries(RUNS).map((entry) => [...entry, runsIn]),
  ...Object.entries(USAGE).map((entry) => [...entry, usageIn]),
])('%s', (name, expected, read) => {
  const text = readFileSync(exportOf(name), 'utf8');

  test('needs no flags', async () => expect(await read(text)).toMatchObject(expected));

  test('reads the same as people save it', async () => {
    const clean = await read(text);
    const windows = Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
    for (const content of [windows, `\ufeff\n${text}\n\n`.replaceAll('\n', '\r')])
      expect(await read(content)).toEqual(clean);
  });
});

test('a file that the first release imported adds nothing, though it is now read better', async () => {
  const ids = async (content) => (await runsIn(content)).map(({ id }) => id);
  const { builds } = JSON.parse(readFileSync(exportOf('jenkins-job.json'), 'utf8'));
  const files = ['parallel-signal.tsv', 'sacct-cut-array-ids.txt'].map((name) =>
    readFileSync(exportOf(name)),
  );
  expect((await Promise.all([...files, builds].map(ids))).flat()).toEqual([
    'ssjo74-9ff99cc1b526dfb2',
    'ssjoqk-c2cca4e64e14bd0b',
    'ssjotc-e3a50d81b59e7e65',
    'ssjfvo-8764915d5b639d1c',
    'ssjheo-794eb17df9acf120',
    'ssjhgc-8a1e515a7cf66448',
    'ssht80-02f1bf4b0478e93d',
    'sslik0-c4e6df5f98d31671',
  ]);
});

describe('sacct', () => {
  const HEADER = 'JobID|JobName|User|Account|Partition|State|Start|Elapsed|Timelimit|ReqMem|MaxRSS|TotalCPU';
  const ROWS = [
    '1|etl|al|lab|short|COMPLETED|2026-01-01T10:00:00|00:01:00|00:05:00|100M||00:50.120',
    '1.batch|batch||lab||COMPLETED|2026-01-01T10:00:00|00:01:00|||2M|00:00.120',
    '1.0|python||lab||COMPLETED|2026-01-01T10:00:00|00:01:00|||80.50M|00:50.000',
    '2|etl|al|lab|short|FAILED|2026-01-01T11:00:00|00:00:03|UNLIMITED|100Mn||00:00:00',
    '2.0|python||lab||OUT_OF_MEMORY|2026-01-01T11:00:00|00:00:03|||1200K|00:00:00',
    '3|etl|al|lab|long|TIMEOUT|2026-01-01T12:00:00|1-00:00:10|1-00:00:00|100M||00:00.020',
    '3.batch|batch||lab||CANCELLED|2026-01-01T12:00:00|soon|||0|00:00:00',
  ];

  test("a job takes its steps' memory, wherever they stand", async () => {
    const runs = await runsIn(lines(HEADER, ...ROWS));
    expect(runs.map(({ outcome, limitSeconds, usage }) => [outcome, limitSeconds, usage])).toEqual([
      ['ok', 300, { peakMemory: 80.5 * MiB, cpuSeconds: 50.12, memoryLimit: 100 * MiB }],
      ['killed', undefined, { peakMemory: 100 * MiB, outOfMemory: true, memoryLimit: 100 * MiB }],
      ['timeout', 86_400, { memoryLimit: 100 * MiB }],
    ]);
    expect(runs[0].labels).toEqual({ user: 'al', account: 'lab', partition: 'short' });
    expect(await runsIn(lines(HEADER, ...ROWS.toReversed()))).toEqual(runs);
  });

  test.each([
    ['FAILED', 'CANCELLED by 0', '186144K', true],
    ['FAILED', 'CANCELLED by 0', '90M', undefined],
    ['FAILED', 'CANCELLED', '186144K', undefined],
    ['CANCELLED by 1000', 'CANCELLED by 1000', '186144K', undefined],
  ])(
    'without cgroups, a job %s with a step %s at %s of 100M: out of memory is %s',
    async (job, step, peak, expected) => {
      const [run] = await runsIn(
        lines(
          HEADER,
          `2|etl|al|lab|short|${job}|2026-01-01T11:00:00|00:00:02|00:01:00|100M||00:00.003`,
          `2.batch|batch||lab||${step}|2026-01-01T11:00:00|00:00:02|||${peak}|00:00.003`,
        ),
      );
      expect(run.usage.outOfMemory).toBe(expected);
    },
  );

  const usageOf = async (...rows) =>
    (await runsIn(lines('JobID|JobName|State|Elapsed|NTasks|ReqMem|MaxRSS|TotalCPU|NodeList', ...rows))).map(
      ({ usage }) => usage,
    );

  test('memory is that of one node, and CPU time that of all tasks', async () => {
    const [job, step] = [
      '1|mpi|COMPLETED|10:00||64G||10:00:00|n[01-03,7]',
      '1.0|a|COMPLETED|10:00|64||100M|10:00:00|n[01-03,7]',
    ];
    expect(await usageOf(job, step)).toEqual([
      { peakMemory: 1600 * MiB, cpuSeconds: 36_000, tasks: 64, nodes: 4, memoryLimit: 16_384 * MiB },
    ]);
    expect(await usageOf(job, step.replace('|64|', '||'))).toEqual([{ nodes: 4, memoryLimit: 16_384 * MiB }]);
  });

  test("a short job's samples are no peak, unless the cluster takes them often", async () => {
    const job = ['1|a|COMPLETED|00:08||||00:07|n1', '1.batch|batch|COMPLETED|00:08|1||900M|00:07|n1'];
    expect(await usageOf(...job)).toEqual([{ cpuSeconds: 7 }]);
    const text = lines('JobID|JobName|State|Elapsed|NTasks|ReqMem|MaxRSS|TotalCPU|NodeList', ...job);
    expect(await runsIn(text, { stepSeconds: 1 })).toMatchObject([{ usage: { peakMemory: 900 * MiB } }]);
  });

  test('without ids, steps are still no runs, and CPU time is that used and not that allotted', async () => {
    const text = lines(
      'State|Timelimit|Elapsed|CPUTime|TotalCPU|ReqMem|MaxRSS',
      'COMPLETED|01:00:00|00:05:00|00:20:00|03:00.500|1Gn|',
      'COMPLETED||00:05:00|00:20:00|03:00.500|1Gn|200M',
    );
    expect(await runsIn(text)).toMatchObject([{ usage: { cpuSeconds: 180.5, peakMemory: 200 * MiB } }]);
  });

  test('an indented table', async () => {
    const rows = [
      ['JobID', 'JobName', 'MaxRSS', 'Elapsed'],
      ['7', 'fit', '', '00:05:00'],
      ['7.batch', 'batch', '5M', '00:05:00'],
    ];
    const text = aligned(rows, [8, 8, 8, 8]).replace(/^(?=.)/gm, '  ');
    expect(await runsIn(text)).toMatchObject([{ job: 'fit', usage: { peakMemory: 5 * MiB } }]);
  });

  test('the components of a heterogeneous job are told apart, and a wait counts from when a job could start', async () => {
    const row = (id, peak = '') =>
      `${id}|mix|COMPLETED|2026-01-01T09:00:00|2026-01-01T09:58:00|2026-01-01T10:00:00|10:00|${peak}`;
    const text = lines(
      'JobID|JobName|State|Submit|Eligible|Start|Elapsed|MaxRSS',
      row('5+0'),
      row('5+0.0', '1G'),
      row('5+1'),
      row('5+1.0', '2G'),
    );
    expect(await runsIn(text)).toMatchObject(
      [0, 1].map((at) => ({
        labels: { component: `${at}` },
        queuedSeconds: 120,
        usage: { peakMemory: (1024 << at) * MiB },
      })),
    );
  });

  /** As sacct prints a table: cells that are too wide end in a plus sign, and headings are simply cut. */
  function aligned(rows, widths) {
    const cut = (cell, width, mark) =>
      cell.length > width ? cell.slice(0, width - mark.length) + mark : cell.padStart(width);
    const [header, ...body] = rows.map((row, line) =>
      row.map((cell, at) => cut(cell, widths[at], line ? '+' : '')).join(' '),
    );
    return lines(header, widths.map((width) => '-'.repeat(width)).join(' '), ...body);
  }

  test.each([5, 8, 11, 12, 13, 14, 20])('ids and states cut to %i characters', async (width) => {
    const task = (id, state) => [
      [id, 'sweep', state, '2025-03-03T08:00:00', '10-02:03:00'],
      [`${id}.batch`, 'batch', state, '2025-03-03T08:00:00', '10-02:03:00'],
      [`${id}.0`, 'sweep', state, '2025-03-03T08:00:00', '00:00:05'],
    ];
    const tasks = [
      task('41000200_999', 'COMPLETED'),
      task('41000200_1000', 'COMPLETED'),
      task('41000200_1001', 'OUT_OF_MEMORY'),
    ];
    const header = ['JobID', 'JobName', 'State', 'Start', 'Elapsed'];
    for (const rows of [tasks.flat(), tasks.map(([job]) => job)]) {
      const runs = await runsIn(aligned([header, ...rows], [width, 6, width, 17, 10]));
      expect(runs.map(({ seconds, outcome }) => [seconds, outcome])).toEqual(
        ['ok', 'ok', 'killed'].map((outcome) => [871_380, outcome]),
      );
    }
  });
});

test('Nextflow: usage, the limit, and a task that ran out of memory', async () => {
  const trace = lines(
    'task_id\thash\tname\tstatus\texit\tsubmit\trealtime\t%cpu\tpeak_rss\tmemory\ttime\tqueue',
    '1\tab/12\tindex (s1)\tCOMPLETED\t0\t2025-05-02 08:00:00\t1m 40s\t150.0%\t1.5 GB\t4 GB\t2h\tlong',
    '2\tcd/34\tindex (s2)\tFAILED\t137\t2025-05-02 09:00:00\t5s\t-\t-\t4 GB\t2h\tlong',
  );
  expect(await runsIn(trace)).toMatchObject([
    {
      job: 'index',
      limitSeconds: 7200,
      labels: { queue: 'long' },
      usage: { peakMemory: 1536 * MiB, cpuSeconds: 150 },
    },
    { outcome: 'killed', usage: { peakMemory: 4096 * MiB, outOfMemory: true } },
  ]);
});

test('the Standard Workload Format', async () => {
  const log = lines(
    '; Version: 2.2',
    '; UnixStartTime: 1000000000',
    '1   0  10  100  4  50 1024  4 3600 -1  1  5  2  9  1 -1 -1 -1',
    '2  50  -1  600  8  -1   -1 -1  600 -1  0  6  2 -1 -1 -1 -1 -1',
    '3 100  -1   -1 -1  -1   -1  2  600 -1  5  7  2 -1  1 -1 -1 -1',
    '4 200   0   30  1  -1   -1  1   -1 -1  2  7  2 -1  1 -1 -1 -1',
  );
  expect(await inspectFile(fileOf(log))).toEqual({ format: 'swf', holds: 'runs' });
  const id = expect.any(String);
  expect(await runsIn(log)).toEqual([
    {
      ...{
        job: '5',
        id,
        time: 1_000_000_010_000,
        seconds: 100,
        outcome: 'ok',
        limitSeconds: 3600,
        queuedSeconds: 10,
      },
      labels: { user: '5', group: '2', app: '9', queue: '1', processors: '4' },
      usage: { peakMemory: 4 * MiB, cpuSeconds: 200 },
    },
    {
      ...{ job: '6', id, time: 1_000_000_050_000, seconds: 600, outcome: 'timeout', limitSeconds: 600 },
      labels: { user: '6', group: '2', processors: '8' },
    },
  ]);
});

describe('GitHub Actions', () => {
  const at = (minute) => `2025-03-04T10:0${minute}:00Z`;
  const run = (minute, fields) => ({
    ...{
      id: minute,
      name: 'CI',
      head_branch: 'main',
      event: 'push',
      status: 'completed',
      conclusion: 'success',
    },
    ...{
      created_at: at(0),
      run_started_at: at(minute),
      updated_at: at(9),
      head_commit: { timestamp: at(0) },
      ...fields,
    },
  });

  test('pages of runs, however they were joined', async () => {
    const expired = run(3, { updated_at: '2025-06-04T10:00:00Z' });
    const pages = [[run(1)], [run(2, { conclusion: 'timed_out' }), expired]].map((workflow_runs) => ({
      total_count: 3,
      workflow_runs,
    }));
    const texts = pages.map((page) => JSON.stringify(page));
    for (const content of [
      pages,
      texts.join(''),
      texts.join('\n'),
      pages.map((page) => JSON.stringify(page, null, 1)).join('\n'),
    ])
      expect(await runsIn(content)).toMatchObject([
        { job: 'CI', seconds: 480, outcome: 'ok', labels: { branch: 'main', event: 'push' } },
        { seconds: 420, outcome: 'timeout' },
      ]);
  });

  test('a cancellation at six hours is a timeout', async () => {
    const cancelled = ['16:01:20', '13:00:00'].map((end) =>
      run(1, { conclusion: 'cancelled', updated_at: `2025-03-04T${end}Z` }),
    );
    expect(await runsIn(cancelled)).toMatchObject([{ outcome: 'timeout' }, { outcome: 'killed' }]);
  });

  test('jobs, from the API and from the command line', async () => {
    const common = {
      name: 'test',
      status: 'completed',
      conclusion: 'failure',
      steps: [{ name: 'checkout' }],
    };
    const api = {
      ...common,
      run_id: 7,
      workflow_name: 'CI',
      labels: ['ubuntu-latest'],
      started_at: at(1),
      completed_at: at(3),
    };
    const expected = { job: 'CI / test', seconds: 120, outcome: 'failed', execution: '7' };
    expect(await runsIn({ jobs: [api] })).toMatchObject([
      { ...expected, labels: { runner: 'ubuntu-latest' } },
    ]);
    const jobs = [at(3), '0001-01-01T00:00:00Z'].map((completedAt) => ({
      ...common,
      startedAt: at(1),
      completedAt,
    }));
    expect(await runsIn({ databaseId: 7, workflowName: 'CI', jobs })).toMatchObject([expected]);
  });
});

test('Jenkins: a folder of jobs, one build, and the pipeline API', async () => {
  const build = { number: 1, result: 'SUCCESS', duration: 1500, timestamp: 1741086000000 };
  const jobs = [
    { name: 'a', builds: [build, { ...build, building: true }] },
    { name: 'b', lastBuild: build },
  ];
  expect(await runsIn({ jobs })).toMatchObject([{ job: 'a', seconds: 1.5 }, { job: 'b' }]);
  const single = { ...build, actions: [{}], fullDisplayName: 'c #1', builtOn: 'agent', result: 'ABORTED' };
  expect(await runsIn(single)).toMatchObject([{ job: 'c', host: 'agent', outcome: 'killed' }]);
  const stage = { name: '#4', status: 'SUCCESS', startTimeMillis: 1741086000000, durationMillis: 2000 };
  expect(await runsIn([stage])).toMatchObject([{ job: 'data', seconds: 2 }]);
  expect(await runsIn('number,result,duration,timestamp\n1,SUCCESS,15,2025-03-04')).toMatchObject([
    { seconds: 15 },
  ]);
});

test("Airflow: the API, the command line's table and psql's", async () => {
  const task = {
    dag_id: 'd',
    task_id: 't',
    execution_date: 'e1',
    state: 'success',
    start_date: '2025-03-04T10:00:00Z',
    end_date: '2025-03-04T10:00:09Z',
  };
  const [names, cells] = [Object.keys(task), Object.values(task)].map((row) => row.join(' | '));
  for (const content of [
    { task_instances: [task, { ...task, state: null, task_id: 'cleared' }], total_entries: 2 },
    lines(names, '=====+=====', cells, 'd | u | e1 | None | |'),
    lines(names, '-----+-----', cells, '(1 row)'),
  ])
    expect(await runsIn(content)).toMatchObject([{ job: 'd.t', seconds: 9, execution: 'e1' }]);
  expect(await runsIn({ dag_runs: [{ ...task, task_id: undefined }] })).toMatchObject([
    { job: 'd', seconds: 9 },
  ]);
});

describe('docker stats', () => {
  const header = 'CONTAINER ID   NAME   CPU %     MEM USAGE / LIMIT   MEM %   NET I/O   BLOCK I/O   PIDS';
  const row = (written) =>
    `25cd026cf22f   web    50.00%    1.125GiB / 2GiB     56.2%   0B / 0B   1MB / ${written}   7`;
  const stopped = '35cd026cf22f   old    0.00%     0B / 0B             0.00%   0B / 0B   0B / 0B     0';
  const expected = [
    { workload: 'web', time: 1740996000000, cpu: 0.5, memory: 1152 * MiB },
    { workload: 'web', time: 1740996010000, cpu: 0.5, memory: 1152 * MiB, io: 200 },
  ];
  const clock = { start: 1740995990000, stepSeconds: 10 };

  test('a table under dates', async () => {
    const dates = ['Mon Mar  3 10:00:00 UTC 2025', '=== 2025-03-03 10:00:10 ==='];
    expect(await usageIn(lines(dates[0], header, row('0B'), stopped, dates[1], header, row('2kB')))).toEqual(
      expected,
    );
  });

  test('a redrawn table and JSON, which have no clock', async () => {
    const redrawn = ['0B', '2kB'].map((written) => `\x1b[2J\x1b[H${lines(header, row(written))}`).join('');
    await expect(usageIn(redrawn)).rejects.toThrow('--step');
    const record = (written) =>
      JSON.stringify({
        BlockIO: `1MB / ${written}`,
        CPUPerc: '50.00%',
        Container: 'a1',
        MemPerc: '1%',
        MemUsage: '1.125GiB / 2GiB',
        Name: 'web',
      });
    for (const content of [redrawn, lines(record('0B'), record('2kB'))])
      expect(await usageIn(content, clock)).toEqual(expected);
  });
});

describe('sysstat', () => {
  const banner = 'Linux 6.1.0 (box1) \t2025-03-03 \t_x86_64_\t(4 CPU)';

  test('sar: each activity passes midnight, and the summary counts instants', async () => {
    const text = lines(
      ...[
        banner,
        '23:40:00 CPU %usr %guest %idle',
        '23:50:00 all 10,00 40,00 50,00',
        '23:50:00 0 99,00 0,00 1,00',
      ],
      ...[
        '00:00:00 all 20,00 0,00 80,00',
        'Média: all 15,00 20,00 65,00',
        '23:40:00 INTR intr/s',
        '23:50:00 sum 1 2 3',
      ],
      ...['23:40:00 kbmemfree kbmemused', '23:50:00 1 2', '00:00:00 1 3'],
    );
    expect(await usageIn(text)).toEqual([
      { workload: 'box1', time: Date.UTC(2025, 2, 3, 23, 50), cpu: 2, memory: 2048 },
      { workload: 'box1', time: Date.UTC(2025, 2, 4), cpu: 0.8, memory: 3072 },
    ]);
    const store = await newStore();
    expect(await importFile(store, fileOf(text))).toMatchObject({
      read: 2,
      added: 2,
      names: [{ entries: 2 }],
    });
    expect(await importFile(store, fileOf(text))).toMatchObject({ read: 2, added: 0, known: 2 });
  });

  test('sar: a long pause stays within its day', async () => {
    const text = lines(banner, '00:00:01 CPU %user', '00:10:00 all 1.00', '23:50:00 all 2.00');
    expect((await usageIn(text)).map(({ time }) => new Date(time).getUTCDate())).toEqual([3, 3]);
  });

  test('pidstat: a workload for each process, and no averages since boot', async () => {
    const header = '10:00:00 AM UID PID %usr %system %guest %wait %CPU CPU Command';
    const row = (clock) => `${clock} AM 0 42 100.00 50.00 0.00 9.00 150.00 3 my app`;
    expect(await usageIn(lines(banner, header, row('10:00:01')))).toMatchObject([
      { workload: 'my app/42', cpu: 1.5 },
    ]);
    expect(await usageIn(lines(banner, header, row('10:00:00')))).toEqual([]);
  });

  test('disks are added up without the devices on top of them', async () => {
    const text = (...devices) =>
      lines(
        '# hostname;interval;timestamp;DEV;rkB/s;wkB/s',
        ...devices.map((name) => `h;1;2025-03-03 10:00:00 UTC;${name};1.00;2.00`),
      );
    expect(
      await usageIn(text('sda', 'sda1', 'nvme0n1', 'nvme0n1p1', 'dm-0', 'vg-root', 'md0')),
    ).toMatchObject([{ io: 6144 }]);
    expect(await usageIn(text('dev8-0', 'dev253-0'))).toEqual([]);
  });
});

test('Prometheus: a cgroup is not added to the one that holds it', async () => {
  const series = (id, bytes) => ({
    metric: { __name__: 'container_memory_working_set_bytes', instance: 'n1', id },
    values: [[1.7e9, `${bytes}`]],
  });
  const slices = [series('/kubepods', 5), series('/kubepods/burstable/pod1', 4), series('/system', 2)];
  expect(await usageIn(slices)).toMatchObject([{ memory: 7 }]);
  expect(await usageIn([...slices, series('/', 8)])).toMatchObject([{ memory: 8 }]);
});

test('Prometheus: a stacked device is not added to its disk', async () => {
  const series = (device) => ({
    metric: { __name__: 'node_disk_read_bytes_total', instance: 'n1', device },
    values: [
      [1.7e9, '0'],
      [1.7e9 + 10, '100'],
    ],
  });
  expect(await usageIn(['sda', 'sdb', 'dm-0'].map(series))).toMatchObject([{ io: 20 }]);
  expect(await usageIn([series('/dev/dm-0')])).toMatchObject([{ io: 10 }]);
});

test('vmstat: a header that it merely repeats costs no sample', async () => {
  const [title, header, boot, ...samples] = readFileSync(exportOf('vmstat-appended.log'), 'utf8').split('\n');
  const repeated = lines(title, header, boot, samples[0], title, header, samples[1]);
  expect(await usageIn(repeated)).toMatchObject(cpu(0.65, 0.66));
  const clockless = readFileSync(exportOf('vmstat-appended.log'), 'utf8').replace(/ +(UTC|2025.*)$/gm, '');
  expect(await usageIn(clockless, { stepSeconds: 10 })).toHaveLength(4);
});

test('dstat: disks, memory, a clock without a year, and an appended recording', async () => {
  const recording = (day, ...rows) => [
    '"Dstat 0.7.4 CSV output"',
    `"Cmdline:","dstat -tcdrm --output d.csv",,,,"Date:","${day} 23:59:58 UTC"`,
    '"system","total cpu usage",,,"dsk/total",,"io/total",,"memory usage",',
    '"time","usr","sys","idl","read","writ","read","writ","used","free"',
    ...rows.map((clock) => `${clock},20.5,4.5,75,100,200,1,2,4096,9`),
  ];
  const text = lines(
    ...recording('30 Dec 2024', '30-12 23:59:58', '30-12 23:59:59'),
    '',
    ...recording('31 Dec 2024', '31-12 23:59:59', '01-01 00:00:00'),
  );
  expect(await usageIn(text)).toMatchObject([
    { time: Date.UTC(2024, 11, 30, 23, 59, 59), cpu: 0.25, io: 300, memory: 4096 },
    { time: Date.UTC(2025, 0, 1) },
  ]);
});

test('dstat: letter case does not matter, and columns that have left their group are refused', async () => {
  const text = readFileSync(exportOf('dstat-cpu-list.csv'), 'utf8');
  expect(await usageIn(text.toUpperCase().replace('BOX1', 'box1'))).toEqual(await usageIn(text));
  const moved = lines('"Dstat 0.7.3 CSV output"', ',"total cpu usage",', 'sys,usr,idl', '1,1,98', '5,20,75');
  await expect(usageIn(moved, { stepSeconds: 1 })).rejects.toThrow(/"sys" is not under its group/);
});

test.each([
  ['NAME   COMPLETIONS   DURATION   AGE\npi-1   0/1           24h        24h\n', '-o json'],
  ['NAME    STATUS      AGE   DURATION\netl-a   Succeeded   2h    4m\n', '-o json'],
  ['apiVersion: v1\nitems:\n- kind: Job\n', '-o json'],
  ['----total-cpu-usage---- -dsk/total-\nusr sys idl| read  writ\n  1   1  98|  22k   51k\n', '--output'],
  ['{"sysstat": {\n"hosts": []}}', 'sadf -d'],
])('%j is refused with the export that can be read', async (text, hint) => {
  await expect(inspectFile(fileOf(text))).rejects.toThrow(new RegExp(`is not read; .*${hint}`));
});

const minute = (count) => `2025-03-04T10:0${count}:00Z`;

describe('Kubernetes', () => {
  const pod = (name, status, terminated) => ({
    metadata: {
      name,
      namespace: 'ops',
      creationTimestamp: minute(0),
      ownerReferences: [{ kind: 'Job', name: 'backup-29016000' }],
    },
    spec: {
      nodeName: 'n1',
      activeDeadlineSeconds: 480,
      containers: [{ name: 'main', resources: { limits: { memory: '1Gi' } } }],
    },
    status: { startTime: minute(1), ...status, containerStatuses: [{ name: 'main', state: { terminated } }] },
  });
  const times = { startedAt: minute(2), finishedAt: minute(5) };
  const pods = [
    pod('a', { phase: 'Succeeded' }, times),
    pod('b', { phase: 'Failed' }, { ...times, startedAt: minute(3), reason: 'OOMKilled' }),
    pod('c', { phase: 'Failed', reason: 'DeadlineExceeded' }, { startedAt: null, finishedAt: null }),
    pod('d', { phase: 'Running' }),
  ];

  test('pods that finished, ran out of memory or passed their deadline', async () => {
    expect(await runsIn({ kind: 'PodList', items: pods })).toMatchObject([
      { job: 'backup', outcome: 'timeout', seconds: 480 },
      {
        job: 'backup',
        outcome: 'ok',
        seconds: 180,
        queuedSeconds: 120,
        host: 'n1',
        labels: { namespace: 'ops' },
      },
      { outcome: 'killed', usage: { outOfMemory: true, peakMemory: 1024 * MiB } },
    ]);
  });

  test('what is no run of its own is skipped, with the reason', async () => {
    const job = {
      kind: 'job',
      metadata: { name: 'backup-29016000' },
      status: { startTime: minute(1), completionTime: minute(6) },
    };
    const web = {
      ...pods[0],
      metadata: { name: 'web-1', ownerReferences: [{ kind: 'ReplicaSet', name: 'web' }] },
    };
    const items = [{ ...pods[0], kind: 'Pod' }, job, { kind: 'Service', metadata: { name: 'web' } }, web];
    const reasons = [];
    const runs = await runsIn({ kind: 'List', items }, { onSkip: (reason) => reasons.push(reason) });
    expect(runs).toMatchObject([{ job: 'backup', seconds: 300 }]);
    expect(reasons).toEqual(['a pod beside its own Job', 'neither a Job nor a pod', 'a pod of a service']);
  });

  test.each([
    ['Job', 'migrate-x7k2p', 'migrate-x7k2p-q9w4z', 'migrate'],
    ['Job', 'nightly-build', 'nightly-build-q9w4z', 'nightly-build'],
    ['Workflow', 'etl-x7k2p', 'etl-x7k2p-extract-3509392613', 'etl-extract'],
  ])('the pod of the %s %s', async (kind, owner, name, job) => {
    const metadata = { name, ownerReferences: [{ kind, name: owner }] };
    expect(await runsIn({ ...pods[0], metadata })).toMatchObject([{ job }]);
  });

  test('a pod that failed in an init container', async () => {
    const failed = pod('e', { phase: 'Failed', initContainerStatuses: [{ state: { terminated: times } }] });
    expect(await runsIn(failed)).toMatchObject([{ outcome: 'failed', seconds: 180 }]);
  });
});

test("Argo: the runs of Kubeflow's schedules are one job", async () => {
  const metadata = { name: 'train-3-35093', ownerReferences: [{ kind: 'ScheduledWorkflow', name: 'train' }] };
  const status = { phase: 'Succeeded', startedAt: minute(0), finishedAt: minute(4) };
  expect(await runsIn({ kind: 'Workflow', metadata, status })).toMatchObject([{ job: 'train' }]);
});

test("Argo: the server's list, which names no kind", async () => {
  const workflow = (phase, message) => ({
    metadata: { name: 'etl-1741082400', labels: { 'workflows.argoproj.io/cron-workflow': 'etl' } },
    status: { phase, message, startedAt: minute(0), finishedAt: phase === 'Running' ? null : minute(4) },
  });
  const items = [
    ['Running'],
    ['Failed', 'Step exceeded its deadline'],
    ['Failed', "Stopped with strategy 'Stop'"],
    ['Error'],
  ];
  expect(await runsIn({ metadata: {}, items: items.map((each) => workflow(...each)) })).toMatchObject(
    ['timeout', 'killed', 'failed'].map((outcome) => ({ job: 'etl', seconds: 240, outcome })),
  );
});

test('dbt: every status, and no times from a command that only compiles', async () => {
  const results = ['warn', 'skipped', 'runtime error'].map((status) => ({
    unique_id: 'model.a',
    status,
    execution_time: 2,
    timing: [],
  }));
  const file = (which) => ({ metadata: { generated_at: minute(0) }, args: { which }, results });
  expect(await runsIn(file('build'))).toMatchObject([{ outcome: 'ok' }, { outcome: 'failed' }]);
  expect(await runsIn(file('compile'))).toEqual([]);
});

test('dbt: an invocation that selected nothing is no run, and old results are read', async () => {
  const metadata = { dbt_schema_version: 'https://schemas.getdbt.com/dbt/run-results/v6.json' };
  await expect(runsIn({ metadata, results: [], elapsed_time: 7 })).rejects.toThrow('no records');
  const old = (error) => ({
    node: { unique_id: 'model.a' },
    status: 'CREATE VIEW',
    error,
    execution_time: 2,
  });
  expect(await runsIn({ generated_at: minute(0), results: [old(null), old('no table')] })).toMatchObject(
    ['ok', 'failed'].map((outcome) => ({ job: 'model.a', outcome, time: Date.parse(minute(0)) })),
  );
});

test("Buildkite: builds are not confused with their jobs, and a pipeline's id is no execution", async () => {
  const times = {
    web_url: 'https://buildkite.com/org/app/builds/9',
    started_at: minute(2),
    finished_at: minute(5),
  };
  const jobs = [
    { ...times, type: 'script', name: 'test', state: 'timed_out', runnable_at: minute(1) },
    { type: 'waiter' },
  ];
  const [build] = await runsIn([{ ...times, state: 'canceled', pipeline: { id: 'p', slug: 'app' }, jobs }]);
  expect([build.job, build.outcome, build.execution]).toEqual(['app', 'killed', undefined]);
  expect(await runsIn(jobs)).toMatchObject([{ job: 'app / test', outcome: 'timeout', queuedSeconds: 60 }]);
  const unnamed = { ...jobs[0], name: null, command: 'make all\n'.repeat(100) };
  expect(await runsIn([unnamed])).toMatchObject([{ job: 'app / make all' }]);
});

test('CircleCI: a build that was run again keeps its outcome', async () => {
  const build = {
    build_num: 1,
    job_name: 'a',
    status: 'retried',
    start_time: minute(1),
    stop_time: minute(2),
  };
  expect(await runsIn([{ ...build, outcome: 'success' }])).toMatchObject([{ job: 'a', outcome: 'ok' }]);
});

test('CircleCI: the jobs of API v2', async () => {
  const job = {
    job_number: 3,
    name: 'lint',
    status: 'timedout',
    started_at: minute(1),
    stopped_at: minute(3),
  };
  const items = [job, { name: 'hold', status: 'on_hold', started_at: null }];
  expect(await runsIn({ next_page_token: null, items })).toMatchObject([
    { job: 'lint', seconds: 120, outcome: 'timeout' },
  ]);
});

test('a bad row that is skipped keeps its place among rows without a clock', async () => {
  const samples = await usageIn(lines('cpu', '0.1', 'oops', '0.3'), { stepSeconds: 10, skipInvalid: true });
  expect(samples.map(({ time }) => time)).toEqual([10_000, 30_000]);
});
