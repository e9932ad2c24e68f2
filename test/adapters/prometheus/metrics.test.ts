import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { registerMetrics } from '../../../src/adapters/prometheus/index.js';
import { Forerun } from '../../../src/jobs/index.js';

async function setUp(options, probe = false) {
  const [forerun, registry] = [await Forerun.open({ store: ':memory:', probe }), new Registry()];
  onTestFinished(() => forerun.close());
  const remove = await registerMetrics(forerun, { registry, ...options });
  const lines = async () => (await registry.metrics()).split('\n').filter((line) => /^\w/.test(line));
  const run = async (job, ending) => forerun.finish(await forerun.start(job), ending);
  return { forerun, registry, remove, lines, run };
}

test('nothing is shown before it is known', async () => {
  expect(await (await setUp()).lines()).toEqual([]);
});

test('runs, predictions and errors are counted, and failures are not scored', async () => {
  const { lines, run } = await setUp();
  await run('etl', { seconds: 2 });
  await run('etl', { seconds: 9, outcome: 'failed' });
  const { predicted } = await run('etl', { seconds: 200 });
  expect(await lines()).toEqual(
    expect.arrayContaining([
      'forerun_runs_total{job_name="etl",outcome="ok"} 2',
      'forerun_runs_total{job_name="etl",outcome="failed"} 1',
      'forerun_run_duration_seconds_sum{job_name="etl"} 202',
      `forerun_predicted_seconds{job_name="etl",estimate="high"} ${predicted.high}`,
      `forerun_prediction_error_ratio_sum{job_name="etl"} ${(200 - predicted.seconds) / 200}`,
      'forerun_predictions_total{job_name="etl",result="above"} 1',
    ]),
  );
});

test("a job's state follows its runs", async () => {
  const { lines, run } = await setUp();
  const stateAfter = async (outcome) => {
    await run('etl', { seconds: 1, outcome });
    return (await lines()).filter((line) => /^forerun_job_state.* 1$/.test(line));
  };
  expect(await stateAfter('ok')).toEqual(['forerun_job_state{job_name="etl",state="ok"} 1']);
  expect(await stateAfter('failed')).toEqual(['forerun_job_state{job_name="etl",state="failing"} 1']);
});

test('labels are bounded, and names stay text', async () => {
  const { lines, run } = await setUp({ maxJobs: 1 });
  for (const job of ['a"}\nb', 'c', 'd', 'a"}\nb']) await run(job, { seconds: 1 });
  expect((await lines()).filter((line) => line.startsWith('forerun_runs_total'))).toEqual([
    'forerun_runs_total{job_name="a\\"}\\nb",outcome="ok"} 2',
    'forerun_runs_total{job_name="(other)",outcome="ok"} 2',
  ]);
});

test('contention compares a reading with quiet ones of the same method', async () => {
  const readings = [
    { cpu: 1, disk: 1 },
    { cpu: 1 },
    { cpu: 3, signals: { steal: 0.5 } },
    { cpu: 9, method: 'new' },
  ];
  const { forerun, lines } = await setUp(
    {},
    { measure: async () => ({ method: 'old', ...readings.shift() }) },
  );
  for (let count = 0; count < 3; count++) await forerun.publishReading();
  expect(await lines()).toContain('forerun_contention_ratio{resource="cpu"} 3');
  expect(await lines()).toContain('forerun_signal{signal="steal"} 0.5');
  expect((await lines()).join()).not.toContain('disk');
  await forerun.publishReading();
  expect((await lines()).join()).not.toContain('contention');
});

test('a prefix is registered once, until it is removed', async () => {
  const { forerun, registry, remove } = await setUp();
  await expect(registerMetrics(forerun, { registry })).rejects.toThrow(/prefix/);
  remove();
  expect(registry.getMetricsAsArray()).toEqual([]);
});
