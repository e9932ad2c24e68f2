// Writes what this version stores to fixtures/<version>/, for every later version to open. Run it once for each
// release that changes a format, with PostgreSQL's programs on PATH: npx tsx test/released/freeze.ts
// It needs dist/ built. To try it out, name another folder as its argument.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import * as forerun from '../../src/index.js';
import { Random } from '../../src/core/random.js';
import { Spool } from '../../src/jobs/spool.js';
import { startPostgres } from '../integration/servers/postgres.js';
import { cli } from '../support/cli.js';
import { fakeProbe } from '../support/probes.js';
import { contentsOf, recordsOf } from './contents.js';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const folder = process.argv[2] ?? join(import.meta.dirname, 'fixtures', version);
// Fails if the folder exists: a release's files are never rewritten.
mkdirSync(folder);
const write = (name, value) =>
  writeFileSync(join(folder, name), typeof value === 'string' ? value : JSON.stringify(value));

const random = new Random(1);
const START = Date.UTC(2026, 0, 1);
const runs = Array.from({ length: 24 }, (_, index) => {
  const probe = { cpu: 0.1 + random.next() / 5, memory: 0.1, disk: 0.05, method: 'native/quick/1' };
  const size = 100 + random.below(100);
  const conditions = {
    time: START + index * 3_600_000,
    host: `host-${index % 2}`,
    size,
    probe,
    signals: { runnable: index % 3 },
    labels: { branch: index % 4 ? 'main' : 'a "topic", é' },
    limitSeconds: 600,
    execution: `nightly-${index}`,
  };
  const seconds = size * probe.cpu;
  const cpuTrace = [0.25, 0.5, 1].map((share) => [share * seconds, 2 * share * seconds]);
  const usage = { peakMemory: size * 1e6, cpuSeconds: 2 * seconds, cpuTrace };
  return {
    id: `run-${index}`,
    ...conditions,
    seconds,
    usage,
    queuedSeconds: index / 2,
    beside: { zip: index % 2 },
  };
});
const samples = Array.from({ length: 120 }, (_, index) => ({
  time: START + index * 3000,
  cpu: (index % 10) / 5 + random.below(10) / 100,
}));

const path = join(folder, 'store.db');
const store = await forerun.TupleStore.open(path);
const launcher = await forerun.Forerun.open({ store, host: 'host-0', probe: fakeProbe() });
for (const run of runs)
  await launcher.record('etl', { ...run, predicted: (await launcher.predict('etl', run))?.toJSON() });
await launcher.record('etl', { id: 'failed', time: START + 1e8, seconds: 2, outcome: 'failed' });
await launcher.record('etl', {
  id: 'late',
  time: START + 1.1e8,
  seconds: 60,
  limitSeconds: 60,
  outcome: 'timeout',
});
await launcher.record('etl', {
  id: 'large',
  time: START + 1.2e8,
  seconds: 3,
  outcome: 'killed',
  usage: { peakMemory: 3e8, outOfMemory: true },
});
await launcher.record('=a job, "named" é', { id: 'bare', seconds: 0.5 });
await launcher.setModel('=a job, "named" é', 'ridge');
await store.appendSamples('web', [
  ...samples.slice(0, 3),
  { time: START + 9000, io: 1e6, memory: 5e8, waiting: 0 },
]);
await store.appendSamples('recorded', samples.slice(0, 2), { retentionSeconds: 3600 });
await store.appendEvent('web', { type: 'profile', time: START, profile: 'cpu' });
await store.appendEvent('web', {
  type: 'move',
  time: START + 1,
  from: 'host-0',
  to: 'host-1',
  reason: 'crowded',
});
const model = new forerun.ArrivalModel({ stepSeconds: 60 });
for (let step = 0; step < 300; step++)
  model.learn({ time: START + step * 60_000, count: 5 + (step % 10) + random.below(3) });
await launcher.saveArrivals('mail', model);
const period = { from: START + 300 * 60_000, seconds: 600 };
write('arrivals.json', { snapshot: model, period, mean: model.predict(period).mean });
write(
  'ticket.json',
  await launcher.start('etl', { size: 150, labels: { branch: 'main' }, limitSeconds: 600, queuedSeconds: 4 }),
);
await launcher.close();
write('contents.json', await contentsOf(store));
write('records.json', await recordsOf(store));

const spool = new Spool('the store');
const spooled = spool.add([{ job: 'etl', run: { ...runs[0], id: 'spooled', outcome: 'ok' } }]);
write('spool.json', readFileSync(spooled, 'utf8'));
spool.remove(spooled);

const postgres = await startPostgres();
const shared = await forerun.TupleStore.open(postgres.address);
await shared.copyFrom(store);
await Promise.all([shared.close(), store.close()]);
const dump = await execa('pg_dump', ['--inserts', '--no-owner', postgres.address]).finally(postgres.stop);
write('postgres.sql', dump.stdout.replace(/^(--|\\).*\n?/gm, '').replace(/\n+/g, '\n'));
for (const format of ['csv', 'jsonl'])
  write(
    `export.${format}`,
    (await cli(['history', '--format', format, '--store', path], { stripFinalNewline: false })).stdout,
  );

const learners = [
  new forerun.RuntimeModel(),
  new forerun.SlidingWindowTrainer({ batchSize: 10, windowSize: Infinity }),
  new forerun.OnlineRegressor({ batchSize: 10 }),
  new forerun.ProgressiveNet({ batchSize: 10 }),
  new forerun.TunedNet({ batchSize: 10, trials: 2 }),
];
for (const learner of learners) for (const run of runs) await learner.learn(run);
const asked = { ...runs[5], time: START + 1e8 };
write(
  'learners.json',
  learners.map((snapshot) => ({
    type: snapshot.constructor.name,
    snapshot,
    asked,
    predicted: snapshot.predict(asked),
  })),
);

const classifiers = [];
for (const algorithm of ['boosted', 'gnb', 'abc', 'rfc', 'mlpc', 'svc', 'trend']) {
  const snapshot = new forerun.HorizonClassifier({ algorithm, horizons: [2] });
  await snapshot.fit(samples);
  classifiers.push({ algorithm, snapshot, forecasts: snapshot.predict(samples) });
}
const applications = new forerun.ApplicationModels({ horizons: [2], levels: false });
const history = [samples, samples.map((sample) => ({ ...sample, time: sample.time + 1e6 }))];
await applications.learn('web', history, { class: 'cpu-bound' });
await applications.settled();
write('forecasts.json', { samples, classifiers, applications, source: applications.sourceOf('web') });

const affinity = new forerun.Affinity({ table: { io: { cpu: 0.25 } } });
const sharing = { job: { kind: 'db', profile: 'io' }, neighbours: [{ kind: 'zip', profile: 'cpu' }] };
affinity.learn(sharing, 0.4);
write('affinity.json', { snapshot: affinity, sharing, estimate: affinity.estimate(sharing) });
