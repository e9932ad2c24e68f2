import { expect, test } from 'vitest';
import { cadvisorQueries, PrometheusSource } from '../../src/adapters/prometheus/index.js';
import { ask, failureOf } from '../support/http.js';
import { eventually, startExample } from './examples.js';
import { freePort } from './servers/process.js';
import { startPrometheus } from './servers/prometheus.js';

const HOURS = 4;
const ODD_POD = 'web.(1)"}\\';

/** What cAdvisor shows every 15 s of two pods. The second lives for one hour, and its counters restart once. */
function cadvisorHistory(start) {
  const lines = [];
  function series(metric, labels, valueAt, hours = HOURS) {
    const text = Object.entries({ namespace: 'shop', ...labels }).map(
      ([key, value]) => `${key}=${JSON.stringify(value)}`,
    );
    for (let seconds = 0; seconds <= 3600 * hours; seconds += 15)
      lines.push(`container_${metric}{${text}} ${valueAt(seconds)} ${start / 1000 + seconds}`);
  }
  const db = { pod: 'db-0', container: 'main' };
  series('cpu_usage_seconds_total', db, (seconds) => 1.5 * seconds);
  series('cpu_usage_seconds_total', { ...db, container: 'sidecar' }, (seconds) => 0.5 * seconds);
  series('cpu_usage_seconds_total', { ...db, container: '' }, (seconds) => 2 * seconds);
  series(
    'cpu_usage_seconds_total',
    { pod: ODD_POD, container: 'main' },
    (seconds) => seconds - (seconds > 1800 ? 1800 : 0),
    1,
  );
  for (const device of ['/dev/sda', '/dev/dm-0'])
    series('fs_reads_bytes_total', { ...db, device }, (seconds) => 100 * seconds);
  series('fs_writes_bytes_total', { ...db, device: '/dev/sda' }, (seconds) => 50 * seconds);
  series('cpu_schedstat_runqueue_seconds_total', db, (seconds) => 0.25 * seconds);
  series('memory_working_set_bytes', db, () => 4096);
  series('memory_working_set_bytes', { pod: ODD_POD, container: 'main' }, () => 1024, 1);
  return `${lines.join('\n')}\n# EOF\n`;
}

test('history is read through the cAdvisor queries, past the limit of one request', async () => {
  const start = (Math.floor(Date.now() / 3.6e6) - HOURS - 4) * 3.6e6;
  const url = await startPrometheus({ history: cadvisorHistory(start) });
  const source = new PrometheusSource({ url });
  const range = { since: start + 60_000, until: start + HOURS * 3.6e6, stepSeconds: 1 };
  const unpaged = `${url}/api/v1/query_range?query=up&start=${range.since / 1000}&end=${range.until / 1000}&step=1`;
  expect(await ask(unpaged)).toMatchObject({ status: 400 });

  const db = await source.history(cadvisorQueries({ namespace: 'shop', pod: 'db-0' }), range);
  expect(db.map(({ time }) => time)).toEqual(
    Array.from({ length: 14_341 }, (_, step) => range.since + 1000 * step),
  );
  const use = {
    cpu: expect.closeTo(2),
    io: expect.closeTo(150),
    memory: 4096,
    waiting: expect.closeTo(0.25),
  };
  for (const sample of [db[0], db[2000], db.at(-1)]) expect(sample).toMatchObject(use);

  const minutes = { ...range, stepSeconds: 60 };
  const all = await source.historyByWorkload(cadvisorQueries(), minutes);
  expect([...all.keys()].sort()).toEqual(['shop/db-0', `shop/${ODD_POD}`]);
  const web = await source.history(cadvisorQueries({ podPrefix: ODD_POD }), minutes);
  expect(web).toEqual(all.get(`shop/${ODD_POD}`));
  expect(web[30]).toStrictEqual({ time: start + 31 * 60_000, cpu: expect.closeTo(1), memory: 1024 });
  expect(web.at(-1).time).toBeLessThanOrEqual(start + 61 * 60_000);
  expect(await source.history(cadvisorQueries({ podPrefix: '.b' }), minutes)).toEqual([]);

  const messageOf = async (queries) => (await failureOf(source.history(queries, minutes))).message;
  expect(await messageOf(cadvisorQueries())).toMatch(/Narrow them/);
  expect(await messageOf({ memory: 'container_memory_working_set_bytes' })).toMatch(/several series/);
  expect(await messageOf({ cpu: 'rate(' })).toMatch(/refused the cpu query with 400: .*parse error/);
});

test('Prometheus scrapes the example, and the example reads its own use back', async () => {
  const port = await freePort();
  const url = await startPrometheus({ targets: { example: port } });
  const running = startExample('prometheus.ts', {
    PROMETHEUS_URL: url,
    PORT: String(port),
    STEP_SECONDS: '1',
  });
  const queries = [
    'forerun_runs_total{job="example",job_name="compress",outcome="ok"}',
    'forerun_predicted_seconds{estimate="typical"}',
    'forerun_prediction_error_ratio_sum / forerun_prediction_error_ratio_count',
    'forerun_contention_ratio{resource="cpu"}',
  ];
  for (const query of queries) {
    await eventually(async () => {
      const { json } = await ask(`${url}/api/v1/query?${new URLSearchParams({ query })}`);
      expect(Number(json.data.result[0]?.value[1]), query).toBeGreaterThan(0);
    });
  }
  await running.prints(/(\{"time":\d+000,"cpu":[\d.]+,"memory":\d{8,}\}\n){2}/);
  await running.stop();
});
