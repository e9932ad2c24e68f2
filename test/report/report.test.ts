import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { replay } from '../../src/evaluate/index.js';
import { Forerun } from '../../src/jobs/index.js';
import { renderReport } from '../../src/report/index.js';
import { effectsOf } from '../../src/report/causes.js';
import { jobHistory, scoresOf, slowdowns } from '../../src/report/job-history.js';
import { usageOutlook } from '../../src/report/usage-outlook.js';
import { newStore } from '../files/files.js';
import { cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';
import { cpuBoundRuns, labelledRuns, START, wavySamples } from './history.js';

test('replayed runs score as in a replay, and stored predictions are kept apart', async () => {
  const runs = await cpuBoundRuns(120, 100);
  runs[110].predicted = { ...runs[110].predicted, seconds: 999 };
  const history = await jobHistory(runs);
  const { learners, baselines } = await replay(runs.slice(0, 100), { warmup: 1 });
  const [model, ...rules] = scoresOf(history, 'replayed');
  expect(model).toMatchObject({
    scored: 99,
    error: learners[0].error,
    coverage: learners[0].coverage,
  });
  expect(rules).toEqual(baselines);
  expect(scoresOf(history, 'stored')[0].scored).toBe(20);
  expect(history.runs[110].predicted).toMatchObject({ origin: 'stored', seconds: 999 });
});

test('a run is predicted before it is learnt, and a failed one is not scored', async () => {
  const runs = await cpuBoundRuns(30);
  const changed = runs.with(29, { ...runs[29], seconds: 1e4 });
  expect((await jobHistory(changed)).runs[29].predicted).toEqual((await jobHistory(runs)).runs[29].predicted);
  expect(
    scoresOf(await jobHistory(runs.with(5, { ...runs[5], outcome: 'failed' })), 'replayed')[0].scored,
  ).toBe(28);
});

test('sensitivity finds the cause, and leaves out what was not measured', async () => {
  const effects = Object.fromEntries(effectsOf(await jobHistory(await cpuBoundRuns(200))));
  expect(Object.keys(effects)).toEqual(['cpu', 'disk']);
  expect(effects.cpu.usual).toBeGreaterThan(Math.max(0.2, 5 * effects.disk.usual));
});

test('probes are compared within one method', () => {
  const runs = [
    [1, 'a'],
    [1, 'a'],
    [3, 'a'],
    [50, 'b'],
  ].map(([cpu, method]) => ({ probe: { cpu, method } }));
  expect(slowdowns([...runs, {}], 'cpu')).toEqual([1, 1, 3, 1, undefined]);
});

test('a drawn forecast owes nothing to later samples', async () => {
  const samples = wavySamples(400);
  const outlook = await usageOutlook(samples, 'cpu');
  const altered = await usageOutlook(
    samples.map((sample, index) => (index > 330 ? { ...sample, cpu: 9 } : sample)),
    'cpu',
  );
  expect(outlook.tested.findIndex(Boolean)).toBe(300);
  expect(altered.tested.slice(0, 351)).toEqual(outlook.tested.slice(0, 351));
  expect(outlook.relativeError).toBeLessThan(0.5);
  expect(await usageOutlook(samples.slice(0, 10), 'cpu')).toBeUndefined();
});

test('the choice of jobs, since and limit', async () => {
  const store = await newStore(':memory:');
  expect(await renderReport(store)).toContain('Nothing to show yet');
  const runs = await cpuBoundRuns(12);
  await store.appendAll(['a', 'b'].flatMap((job) => runs.map((run) => ({ job, run }))));
  await store.appendSamples('w', wavySamples(3));
  const headings = async (options) => (await renderReport(store, options)).match(/(?<=<h2>).*?(?=<\/h2>)/g);
  expect(await headings()).toEqual(['a', 'b', 'w']);
  expect(await headings({ jobs: ['b'] })).toEqual(['b']);
  expect(await headings({ since: START + 60_000 })).toEqual(['a', 'b']);
  expect(await renderReport(store, { limit: 5 })).toContain('The newest 5 runs of 12');
  await expect(renderReport(store, { jobs: ['c'] })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await expect(renderReport(store, { signal: AbortSignal.abort(new Error('stop')) })).rejects.toThrow('stop');
});

test('shows what labels add, lasting changes, runs cut short and each execution of a pipeline', async () => {
  const store = await newStore(':memory:');
  const runs = labelledRuns();
  await store.appendAll(runs.map((run) => ({ job: 'compress', run })));
  await store.append('<extract>', { time: START - 50_000, seconds: 50, execution: 'night-0' });
  const text = (await renderReport(store))
    .replace(/<(script|style)[^]*?<\/\1>/g, '')
    .replace(/(<[^>]*>|\s)+/g, ' ');
  expect(text).toMatch(/codec xz \d+ \+.* codec zstd \d+ −.* Little or none: commit/);
  expect(text).toContain('1 % failed, 1 % timed out');
  expect(text).toMatch(
    /execution night-2 40 steps .* 2 unsuccessful.* execution night-0 41 steps .* &#60;extract&#62; compress/,
  );
  const { shifts } = await jobHistory(runs);
  expect(shifts).toMatchObject([{ index: expect.closeTo(80, -1), ratio: expect.closeTo(3, 0) }]);
});

test('the overview has the unwell first, and one job has one error everywhere', async () => {
  const store = await newStore();
  const runs = (await cpuBoundRuns(40)).map((run, step) =>
    step % 10 === 9 ? { ...run, seconds: 100, outcome: 'timeout' } : run,
  );
  await store.appendAll([{ job: 'a', run: { seconds: 1 } }, ...runs.map((run) => ({ job: 'b', run }))]);
  const forerun = await Forerun.open({ store, probe: false });
  const { error } = await forerun.accuracy('b');
  await forerun.close();
  expect((await replay(runs)).learners[0].latestError).toBe(error);
  const overview = /<nav.*<\/nav>/s.exec(await renderReport(store))[0].replace(/(<[^>]*>|\s)+/g, ' ');
  expect(overview).toMatch(new RegExp(` b (timing out|missing) .* ${(100 * error).toFixed(1)} % a ok `));
});

test('a report that does not fit on the disk leaves the earlier one', async () => {
  const cwd = scratchFolder({ 'report.html': 'earlier' });
  const line = [process.execPath, cliPath, 'report', '--store', ':memory:', '--out', 'report.html'];
  const { exitCode } = await execa('sh', ['-c', 'ulimit -f 8; exec "$@"', 'sh', ...line], {
    cwd,
    reject: false,
  });
  expect([exitCode, readdirSync(cwd), readFileSync(join(cwd, 'report.html'), 'utf8')]).toEqual([
    1,
    ['report.html'],
    'earlier',
  ]);
});
