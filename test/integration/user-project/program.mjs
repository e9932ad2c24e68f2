// A user's program that knows only what 0.1.0 offered. It has to keep working unchanged, installed and bundled.
import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as library from 'forerun';
import { withForerun } from 'forerun/bullmq';
import { KubernetesCluster } from 'forerun/kubernetes';
import { registerMetrics } from 'forerun/prometheus';

async function launcher(folder) {
  const store = await library.TupleStore.open(join(folder, 'runs.db'));
  const forerun = await library.Forerun.open({ store, onWarning: assert.fail });
  assert.equal(await forerun.predict('etl'), undefined);
  assert.equal((await forerun.run('etl', () => 7, { size: 10 })).value, 7);
  assert.equal((await forerun.runCommand('command', ['sh', '-c', 'exit 3'], { probe: false })).exitCode, 3);
  const ticket = JSON.stringify(await forerun.start('render', { probe: false }));
  assert.equal((await forerun.finish(JSON.parse(ticket), { seconds: 60 })).stored, true);
  writeFileSync(join(folder, 'runs.csv'), 'time,seconds\n2026-01-01T10:00Z,58\n2026-01-02T10:00Z,62\n');
  await library.importFile(store, join(folder, 'runs.csv'), { job: 'render' });

  const prediction = await forerun.predict('render', { probe: false });
  assert.ok(prediction.runs === 3 && prediction.low < 60 && prediction.quantile(0.95) > 60);
  assert.match(await library.renderReport(store), /<html/);
  await assert.rejects(registerMetrics(forerun), { code: 'MISSING_PEER' });
  assert.equal(typeof withForerun(forerun, async () => {}), 'function');
  assert.equal(typeof KubernetesCluster, 'function');
  await forerun.close();
  await store.close();
  return prediction;
}

function autoscaler(prediction) {
  const advisor = new library.ReplicaAdvisor({ now: Date.now });
  assert.ok(
    advisor.advise({ queued: [{ prediction, count: 30 }] }, { replicas: 1, deadlineSeconds: 200 }).replicas >
      5,
  );
}

function scheduler() {
  const scheduler = new library.Scheduler({ now: Date.now });
  for (const id of ['a', 'b']) scheduler.setHost({ id, capacity: { cpu: 1 } });
  scheduler.setWorkload({ id: 'first', host: 'a', demand: { cpu: 1 } });
  assert.equal(scheduler.place({ id: 'second', demand: { cpu: 1 } }).host, 'b');
}

async function networks() {
  const net = new library.ProgressiveNet();
  for (let run = 0; run < 100; run++)
    await net.learn({ seconds: 1 + (run % 7), probe: { cpu: 1 + (run % 7) } });
  assert.ok(Math.abs(net.predict({ probe: { cpu: 3 } }).seconds - 3) < 1);
  const samples = Array.from({ length: 200 }, (_, step) => ({ time: 1000 * step, cpu: step % 10 }));
  for (const algorithm of ['mlpc', 'abc', 'rfc', 'svc', 'gnb']) {
    const classifier = new library.HorizonClassifier({
      algorithm,
      horizons: [1],
      pool: (task) => task.runInWorker(),
    });
    await classifier.fit(samples);
    assert.equal(classifier.predict(samples).length, 1);
  }
}

launcher(mkdtempSync('work-'))
  .then(autoscaler)
  .then(scheduler)
  .then(networks)
  .then(() => console.log('done'));
