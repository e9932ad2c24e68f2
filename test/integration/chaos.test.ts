import { fork } from 'node:child_process';
import { pbkdf2Sync } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Queue } from 'bullmq';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Forerun, TupleStore } from '../../src/index.js';
import { Random } from '../../src/core/random.js';
import { scratchFolder } from '../support/folders.js';
import { eventually } from './examples.js';
import { startPostgres } from './servers/postgres.js';
import { startRedis } from './servers/redis.js';

const [WORKERS, JOBS, NAMES] = [8, 2000, ['light', 'heavy']];
// A dozen busy processes take several minutes on two shared cores.
vi.setConfig({ testTimeout: 900_000 });

test('2,000 jobs on 8 workers outlast killed workers and two restarts of PostgreSQL', async () => {
  const [redis, postgres, random] = [await startRedis(), await startPostgres(), new Random(6)];
  const notes = join(scratchFolder({ notes: '' }), 'notes');
  const queue = new Queue('chaos', { connection: { url: redis.url } });
  function startWorker(index) {
    const settings = { redisUrl: redis.url, store: postgres.address, host: `host-${index}`, notes };
    const child = fork(new URL('chaos-worker.js', import.meta.url), [JSON.stringify(settings)], {
      execArgv: [],
    });
    return { child, ready: once(child, 'message') };
  }
  const workers = Array.from({ length: WORKERS }, (_, index) => startWorker(index));
  onTestFinished(async () => {
    for (const { child } of workers) child.kill('SIGKILL');
    await queue.close();
    await Promise.all([redis.stop(), postgres.stop()]);
  });
  await Promise.all(workers.map(({ ready }) => ready));

  const rounds = (index) => (index % 2 ? 20_000 : 5000) + random.below(10_000);
  await queue.addBulk(
    Array.from({ length: JOBS }, (_, index) => ({ name: NAMES[index % 2], data: { rounds: rounds(index) } })),
  );
  const reach = (count) =>
    vi.waitUntil(async () => (await queue.getCompletedCount()) >= count, { timeout: 200_000 });
  function notesOf(type) {
    const events = readFileSync(notes, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    return events.filter((event) => event.type === type);
  }
  const idsOf = (type, which = () => true) =>
    notesOf(type)
      .filter(which)
      .map(({ id }) => id);
  const allKeepRuns = () =>
    workers.every(({ child }) => idsOf('kept', ({ pid }) => pid === child.pid).length > 0);
  const killed = new Set();
  function killOne() {
    const index = killed.size % WORKERS;
    killed.add(workers[index].child.pid);
    workers[index].child.kill('SIGKILL');
    workers[index] = startWorker(index);
  }
  for (let done = 150; done < JOBS; done += 150) {
    await reach(done);
    if (done === 600) await postgres.crash();
    if (done === 1200) await Promise.all(workers.map(({ ready }) => ready)).then(postgres.shutDown);
    // Longer than the workers wait, so that they go on without the store, and one dies with runs in hand.
    if (done === 1200) await vi.waitUntil(allKeepRuns, { timeout: 200_000, interval: 200 });
    if (done !== 1950) killOne();
    if (done === 600 || done === 1200) await postgres.start();
  }
  await reach(JOBS);

  const completed = await queue.getCompleted();
  expect(new Set(completed.map(({ id }) => id)).size).toBe(JOBS);
  for (const { id, data, returnvalue } of completed.filter((_, index) => index % 100 === 0))
    expect(returnvalue).toBe(pbkdf2Sync(id, 'salt', data.rounds, 8, 'sha256').toString('hex'));

  const [ran, acknowledged, kept] = [new Set(idsOf('ran')), idsOf('acknowledged'), idsOf('kept')];
  expect(idsOf('kept', ({ pid }) => killed.has(pid)).length).toBeGreaterThan(0);
  const stored = await eventually(async () => {
    const ids = (await postgres.sql("SELECT json::json->>'id' AS id FROM forerun.runs")).rows.map(
      ({ id }) => id,
    );
    const known = new Set(ids);
    expect([...acknowledged, ...kept].filter((id) => !known.has(id))).toEqual([]);
    return ids;
  });
  expect(new Set(stored).size).toBe(stored.length);
  expect(stored.filter((id) => !ran.has(id))).toEqual([]);

  // The reference learns the stored runs from scratch, where most workers began from a snapshot.
  await Promise.all(workers.map(({ ready }) => ready));
  await postgres.sql('DELETE FROM forerun.snapshots');
  const shared = await TupleStore.open(postgres.address);
  const reference = await Forerun.open({ store: shared, probe: false });
  // A prediction depends on the age of the last run, so all are made at one instant.
  const now = Date.now();
  const clock = vi.spyOn(Date, 'now').mockReturnValue(now);
  for (const job of NAMES.map((name) => `chaos/${name}`)) {
    const options = { host: 'host-0', size: 25_000, probe: false };
    const answers = workers.map(({ child }) => (child.send({ job, options, now }), once(child, 'message')));
    const predictions = [
      ...(await Promise.all(answers)).map(([answer]) => answer),
      (await reference.predict(job, options)).toJSON(),
    ];
    expect(predictions).toEqual(predictions.map(() => predictions.at(-1)));
  }
  clock.mockRestore();
  await shared.close();
  const lost = [...ran].filter((id) => !stored.includes(id)).length;
  console.info({
    killed: killed.size,
    ran: ran.size,
    acknowledged: acknowledged.length,
    kept: kept.length,
    stored: stored.length,
    lost,
  });
});
