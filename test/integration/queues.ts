// The same few operations on each kind of queue. A job's data is `{ kind, ms }`, and a worker sleeps for `ms`.
import { setTimeout as sleep } from 'node:timers/promises';
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq5';
import { Redis } from 'ioredis';
import pg from 'pg';
import { onTestFinished, vi } from 'vitest';
import * as forBullmq from '../../src/adapters/bullmq/index.js';
import * as forBoss from '../../src/adapters/pg-boss/index.js';
import { autoscale } from '../../src/index.js';
import { guideBlock, runGuide } from './examples.js';

let queues = 0;
const newName = () => `queue_${++queues}`;

function bullQueue(driver, connect) {
  return async (servers) => {
    vi.doMock('bullmq', () => driver);
    const [connection, ...backend] = await connect(servers);
    const queue = new driver.Queue(newName(), { connection }, ...backend);
    onTestFinished(() => queue.close());
    // Not `url`, which early releases of BullMQ 5 ignore in favour of Redis's usual port.
    const { host, port } = connection.options ?? {};
    const forWorkers = connection instanceof Redis ? { host, port } : connection;
    return {
      queue,
      kindOf: (job) => job.name,
      add: (jobs) =>
        queue.addBulk(
          jobs.map(({ delayMs: delay, ...data }) => ({ name: data.kind, data, opts: { delay } })),
        ),
      work(concurrency, run, options) {
        const settings = { connection: forWorkers, concurrency, ...options };
        const worker = new driver.Worker(queue.name, (job) => run(job.data, job), settings, ...backend);
        return () => worker.close(true);
      },
      scale: (forerun, options) => forBullmq.autoscale(forerun, queue, options),
      pause: () => queue.pause(),
    };
  };
}

/** An instance with ioredis's own defaults, which BullMQ refuses for anything that waits. */
function ordinaryInstance({ redis }) {
  const connection = new Redis(redis.url);
  onTestFinished(() => connection.disconnect());
  return [connection];
}

async function bossQueue({ postgres }) {
  // PG_BOSS names another copy, such as version 12, which needs Node 22.
  const driver = await import(process.env.PG_BOSS ?? 'pg-boss');
  const PgBoss = driver.PgBoss ?? driver.default;
  const open = () =>
    new PgBoss({
      connectionString: postgres.address,
      schema: 'Boss',
      supervise: false,
      schedule: false,
      max: 3,
    }).start();
  const [boss, name] = [await open(), newName()];
  onTestFinished(() => boss.stop({ graceful: false }));
  await boss.createQueue(name);
  const polling = { pollingIntervalSeconds: 0.5 };
  return {
    kindOf: (job) => job.data.kind,
    async add(jobs) {
      const rows = jobs.map(({ delayMs = 0, ...data }) => ({
        name,
        data,
        startAfter: new Date(Date.now() + delayMs).toISOString(),
      }));
      await (driver.PgBoss ? boss.insert(name, rows) : boss.insert(rows));
    },
    work(concurrency, run) {
      const ids = Array.from({ length: concurrency }, () =>
        boss.work(name, polling, ([job]) => run(job.data)),
      );
      const stop = (id) => (driver.PgBoss ? boss.offWork(name, { id, wait: false }) : boss.offWork({ id }));
      return async () => Promise.all((await Promise.all(ids)).map(stop));
    },
    scale: (forerun, options) =>
      forBoss.autoscale(forerun, boss, name, { schema: 'Boss', ...polling, ...options }),
    pause: boss.pauseQueue && (() => boss.pauseQueue(name)),
  };
}

/** The table and the source of the guide, as they stand there. */
async function sqlQueue({ postgres }) {
  const schema = newName();
  const db = new pg.Pool({ connectionString: postgres.address, options: `-c search_path=${schema}`, max: 3 });
  onTestFinished(() => db.end());
  await db.query(
    `CREATE SCHEMA ${schema}; ${guideBlock('queues.md', 'A SQL table', 'sql')} ALTER TABLE jobs ADD ms int`,
  );
  const take = `UPDATE jobs SET started_at = now() WHERE id = (SELECT id FROM jobs WHERE started_at IS NULL
    AND ready_at <= now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING *`;
  const insert = `INSERT INTO jobs (kind, ms, ready_at) SELECT kind, ms, now() + coalesce("delayMs", 0) * interval '1 ms'
    FROM json_to_recordset($1) AS given(kind text, ms int, "delayMs" int)`;
  return {
    kindOf: (job) => job.name,
    add: (jobs) => db.query(insert, [JSON.stringify(jobs)]),
    work(concurrency, run) {
      let working = true;
      async function slot() {
        while (working) {
          const [job] = (await db.query(take)).rows;
          await (job ? run(job) : sleep(50));
          if (job && working) await db.query('UPDATE jobs SET finished_at = now() WHERE id = $1', [job.id]);
        }
      }
      for (let index = 0; index < concurrency; index++) slot().catch(() => undefined);
      return () => void (working = false);
    },
    async scale(forerun, options) {
      let scaler;
      const withOptions = async (_, source) => (scaler = await autoscale(forerun, source, options));
      await runGuide('queues.md', 'A SQL table', { forerun, db, scaleTo: undefined, autoscale: withOptions });
      return scaler;
    },
  };
}

export const QUEUES = {
  'BullMQ 6 on Redis': bullQueue(bullmq6, ordinaryInstance),
  'BullMQ 5': bullQueue(bullmq5, ordinaryInstance),
  'BullMQ 6 on PostgreSQL': bullQueue(bullmq6, ({ postgres }) => [
    { connectionString: postgres.address, migrate: true },
    bullmq6.createPostgresBackend,
  ]),
  'pg-boss': bossQueue,
  'a SQL table': sqlQueue,
};
