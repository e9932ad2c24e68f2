import { describe, expect, test } from 'vitest';
import { runsIn, usageIn } from './files.js';

const T = 1_700_000_000;
const at = (seconds) => 1000 * (T + seconds);

test('plain columns with relative times', async () => {
  expect(await usageIn('time,cpu,io,memory\n10,2,,7\n0,1,5,6', { start: at(0) })).toEqual([
    { workload: 'data', time: at(0), cpu: 1, io: 5, memory: 6 },
    { workload: 'data', time: at(10), cpu: 2, memory: 7 },
  ]);
});

test('Grafana: named and added columns, units in cells', async () => {
  const content = `"Time","User","System","Written"\r\n${at(0)},25%,25%,1.5 MiB/s\r\n${at(30)},10%,,2 KiB/s\r\n`;
  await expect(usageIn(content)).rejects.toThrow('--column cpu=NAME');
  expect(
    await usageIn(content, { columns: { cpu: 'User+System', io: 'Written' }, cores: 4, workload: 'db' }),
  ).toEqual([
    { workload: 'db', time: at(0), cpu: 2, io: 1_572_864 },
    { workload: 'db', time: at(30), io: 2048 },
  ]);
});

test('VM traces: units from the header, seconds labelled as ms', async () => {
  const header =
    'Timestamp [ms];\tCPU cores;\tCPU usage [MHZ];\tCPU usage [%];\tMemory usage [%];\tMemory usage [KB];\tDisk read throughput [KB/s];\tDisk write throughput [KB/s]';
  const expected = [{ workload: 'data', time: at(0), cpu: 0.5, io: 3072, memory: 1_024_000 }];
  expect(await usageIn(`${header}\n${T};\t4;\t999;\t12.5;\t3;\t1.0E3;\t1;\t2`)).toEqual(expected);
  expect(await usageIn(`${header}\n"14.11.2023 22:13:20";"4";"999";"12,5";"3";"1000";"1";"2"`)).toEqual(
    expected,
  );
});

test('two values for one instant need a column that tells them apart', async () => {
  const content = `time,tenant,cpu\n${T},a,1\n${T},b,2`;
  await expect(usageIn(content)).rejects.toThrow(/line 3.*--column workload=/);
  expect(await usageIn(content, { columns: { workload: 'tenant' } })).toMatchObject([
    { workload: 'a' },
    { workload: 'b' },
  ]);
});

test('sadf: all processors, several activities, a restart', async () => {
  const start = 'db1;60;2023-11-14 22:13:20 UTC';
  const content = `# hostname;interval;timestamp;CPU;%user;%nice;%system;%iowait;%steal;%idle
db1;-1;2023-11-14 22:00:00 UTC;LINUX-RESTART\t(2 CPU)
${start};-1;25.00;0.00;25.00;9.00;1.00;40.00
${start};0;99.00;0.00;1.00;0.00;0.00;0.00
# hostname;interval;timestamp;tps;bread/s;bwrtn/s
${start};5.00;2.00;6.00
# hostname;interval;timestamp;proc/s;cswch/s
${start};1.00;300.00`;
  expect(await usageIn(content, { cores: 2 })).toEqual([{ workload: 'db1', time: at(0), cpu: 1, io: 4096 }]);
});

describe('vmstat', () => {
  const title = 'procs -----------memory---------- ---swap-- -----io---- -system-- ------cpu-----';
  const header = ' r  b   swpd   free   buff  cache   si   so    bi    bo   in   cs us sy id wa st';
  const row = (us) => ` 1  0      0 800000  20000 300000    0    0     1     3  100  200 ${us}  5 50  0  0`;

  test('needs its step, and drops the row since boot', async () => {
    const content = [title, header, row(90), row(20), title, header, row(45)].join('\n');
    await expect(usageIn(content)).rejects.toMatchObject({
      code: 'AMBIGUOUS_FILE',
      message: expect.stringContaining('--step'),
    });
    expect(await usageIn(content, { stepSeconds: 5 })).toEqual([
      { workload: 'data', time: 5000, cpu: 0.25, io: 4096 },
      { workload: 'data', time: 10_000, cpu: 0.5, io: 4096 },
    ]);
  });

  test('the tail of a log keeps the rows above its first header', async () => {
    const content = ['25 Dec 2023', row(90), row(20), title, header, row(45)].join('\n');
    expect(await usageIn(content, { stepSeconds: 5 })).toMatchObject([
      { time: 5000, cpu: 0.95 },
      { time: 10_000, cpu: 0.25 },
      { time: 15_000, cpu: 0.5 },
    ]);
  });

  test('a column can be left out, and one that is not there is refused', async () => {
    const content = [title, header, row(90), row(20)].join('\n');
    const read = (columns) => usageIn(content, { stepSeconds: 5, columns });
    expect(await read({ io: '' })).toEqual([{ workload: 'data', time: 5000, cpu: 0.25 }]);
    await expect(read({ memory: 'free' })).rejects.toThrow('there is no column "free"');
  });

  test('the step is in seconds, however long it is and whatever unit is given', async () => {
    const content = [title, header, row(90), row(20)].join('\n');
    expect(await usageIn(content, { stepSeconds: 5, units: { time: 's' } })).toMatchObject([{ time: 5000 }]);
    expect(await usageIn(content, { stepSeconds: 2e5 })).toMatchObject([{ time: 2e8 }]);
  });

  test('with -t', async () => {
    const content = [
      title,
      `${header}   UTC`,
      `${row(9)} 2023-11-14 22:13:15`,
      `${row(20)} 2023-11-14 22:13:20`,
    ].join('\n');
    expect(await usageIn(content)).toMatchObject([{ time: at(0), cpu: 0.25 }]);
  });
});

describe('Prometheus', () => {
  const series = (metric, values, offset = 0) => ({
    metric,
    values: values.map((value, step) => [T + offset + 10 * step, String(value)]),
  });
  const reply = (...result) => ({ status: 'success', data: { resultType: 'matrix', result } });
  const cpu = { __name__: 'container_cpu_usage_seconds_total', namespace: 'shop', pod: 'api' };

  test('a counter becomes a rate, through a reset and a NaN', async () => {
    expect(await usageIn(reply(series(cpu, [100, 105, 2, 'NaN', 42])))).toEqual([
      { workload: 'shop/api', time: at(10), cpu: 0.5 },
      { workload: 'shop/api', time: at(20), cpu: 0.2 },
      { workload: 'shop/api', time: at(40), cpu: 2 },
    ]);
  });

  test("containers scraped at different instants add up, without the pod's total", async () => {
    const parts = [
      series({ ...cpu, container: 'a' }, [0, 10, 20]),
      series({ ...cpu, container: 'b' }, [0, 5, 10], 3),
    ];
    const memory = series({ ...cpu, __name__: 'container_memory_working_set_bytes' }, [7, 8, 9]);
    expect(await usageIn(reply(...parts, series(cpu, [0, 15, 30]), memory))).toMatchObject([
      { time: at(0), memory: 7 },
      { time: at(10), cpu: 1.5, memory: 8 },
      { time: at(20), cpu: 1.5, memory: 9 },
    ]);
  });

  test('a target that was scraped twice counts once', async () => {
    const scrape = (job, offset) =>
      series({ ...cpu, container: 'a', job, instance: `${job}:1` }, [0, 5, 10, 15], offset);
    const samples = await usageIn(reply(scrape('kubelet', 0), scrape('cadvisor', 3)));
    expect(samples.map((sample) => sample.cpu)).toEqual([0.5, 0.5, 0.5]);
  });

  test('a counter that falls and stays far above zero was not reset', async () => {
    const samples = await usageIn(reply(series(cpu, [9000, 9005, 4000, 4005])));
    expect(samples.map((sample) => sample.cpu)).toEqual([0.5, 0.5]);
  });

  test('idle time is not use', async () => {
    const mode = (name) => series({ __name__: 'node_cpu_seconds_total', instance: 'n1', mode: name }, [0, 5]);
    expect(await usageIn(reply(mode('user'), mode('idle')))).toEqual([
      { workload: 'n1', time: at(10), cpu: 0.5 },
    ]);
  });

  test('a series without a name has to be explained', async () => {
    const rising = reply(
      series(
        {},
        Array.from({ length: 12 }, (_, step) => 20 * step),
      ),
    );
    const columns = { cpu: 'value' };
    await expect(usageIn(rising)).rejects.toThrow('--column cpu=value');
    await expect(usageIn(rising, { columns })).rejects.toThrow('--counter');
    expect((await usageIn(rising, { columns, counter: true })).at(-1).cpu).toBe(2);
    expect((await usageIn(rising, { columns, counter: false })).at(-1).cpu).toBe(220);
  });

  test('errors and empty results are not zero use', async () => {
    await expect(
      usageIn({ status: 'error', errorType: 'bad_data', error: 'too many points' }),
    ).rejects.toThrow('too many points');
    await expect(usageIn(reply())).rejects.toThrow('no series');
    await expect(runsIn(reply(series(cpu, [1, 2])))).rejects.toThrow('holds usage');
  });
});

describe('CloudWatch', () => {
  const times = [300, 0].map((seconds) => new Date(at(seconds)).toISOString());

  test('statistics, unsorted', async () => {
    const Datapoints = times.map((Timestamp, index) => ({
      Timestamp,
      Average: 50 + 25 * index,
      Unit: 'Percent',
    }));
    expect(await usageIn({ Label: 'CPUUtilization', Datapoints })).toMatchObject([
      { time: at(0), cpu: 0.75 },
      { cpu: 0.5 },
    ]);
    await expect(usageIn({ Label: 'EBSReadBytes', Datapoints })).rejects.toThrow('--statistics Sum');
  });

  test('the metric that the user names takes the place of the usual one', async () => {
    const MetricDataResults = [
      ['CPUUtilization', 50],
      ['cores', 3],
    ].map(([Label, value]) => ({ Label, Timestamps: [times[1]], Values: [value] }));
    expect(await usageIn({ MetricDataResults }, { columns: { cpu: 'cores' } })).toMatchObject([{ cpu: 3 }]);
  });

  test('each instance has its own unit', async () => {
    const MetricDataResults = ['i-1 mem_used', 'i-2 mem_used_percent'].map((Label) => ({
      Label,
      Timestamps: [times[1]],
      Values: [50],
    }));
    expect(await usageIn({ MetricDataResults })).toMatchObject([{ memory: 50 }, { memory: 0.5 }]);
  });

  test('metric data: totals of a period become a rate', async () => {
    const MetricDataResults = ['i-1 EBSReadBytes', 'i-1 EBSWriteBytes'].map((Label) => ({
      Label,
      Timestamps: times,
      Values: [600, 300],
    }));
    expect(await usageIn({ MetricDataResults })).toEqual([
      { workload: 'i-1', time: at(0), io: 2 },
      { workload: 'i-1', time: at(300), io: 4 },
    ]);
  });
});
