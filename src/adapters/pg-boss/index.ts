/**
 * Autoscaling for the workers of a pg-boss queue.
 *
 * @module forerun/pg-boss
 */
import { checkName, checkObject, checkPositive, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import {
  autoscale as autoscaleSource,
  type AutoscaleOptions as SourceOptions,
  type Autoscaler,
} from '../../jobs/autoscale/autoscale.js';
import type { QueueSource, SourceJob, WaitingJobs } from '../../jobs/autoscale/source.js';
import type { Forerun } from '../../jobs/forerun.js';

export type { Autoscaler };

/** What is used of a started `PgBoss`, of version 10 to 12. */
export interface Boss {
  getDb(): { executeSql(text: string, values: unknown[]): Promise<{ rows: unknown[] }> };
  getQueue(name: string): Promise<{ policy?: string; paused?: boolean } | null>;
}

/** A job as `size`, `withinSeconds` and the other functions of a job see it. */
export interface BossJob<Data = unknown> extends SourceJob {
  id: string;
  data: Data;
}

/** Settings of {@link autoscale}, with what a `PgBoss` does not tell of itself and its workers. */
export interface AutoscaleOptions<Data = unknown> extends SourceOptions<BossJob<Data>> {
  /** The schema that `PgBoss` was given. Default `pgboss`. */
  schema?: string;
  /** That of the workers, each of which fetches at most once in this time. Default 2, as in pg-boss. */
  pollingIntervalSeconds?: number;
}

const COLUMNS = `id, data, retry_count + 1 AS attempt, state = 'failed' AS failed,
  start_after AS "readyAt", started_on AS "startedAt", completed_on AS "finishedAt"`;
/** Under these, jobs with the same singleton key run one at a time. */
const SERIAL_POLICIES = ['singleton', 'stately', 'exclusive', 'key_strict_fifo'];

/** Scales the workers of a pg-boss queue, as `autoscale` from `forerun` does for any queue. Its runs are stored under its name. */
export async function autoscale<Data = unknown>(
  forerun: Forerun,
  boss: Boss,
  queue: string,
  options: AutoscaleOptions<Data>,
): Promise<Autoscaler> {
  const { schema = 'pgboss', pollingIntervalSeconds = 2, ...rest } = checkObject('options', options);
  const pollSeconds = checkPositive('pollingIntervalSeconds', pollingIntervalSeconds);
  return autoscaleSource(forerun, { ...bossSource<Data>(boss, queue, schema), pollSeconds }, rest);
}

function bossSource<Data>(boss: Boss, name: string, schema: string): QueueSource<BossJob<Data>> {
  // Only its type is shown: its options hold the password of PostgreSQL.
  if (typeof boss?.getDb !== 'function') throw invalid('boss', 'a PgBoss (npm install pg-boss)', typeof boss);
  // pg-boss writes the name into its SQL as it is, so PostgreSQL folds its case unless it has quotes of its own.
  if (!/^(\w+|"[^"]+")$/.test(checkName('schema', schema))) throw invalid('schema', 'a SQL name', schema);
  const select = async <Row = BossJob<Data>>(
    columns: string,
    rest: string,
    ...values: unknown[]
  ): Promise<Row[]> =>
    (
      await boss
        .getDb()
        .executeSql(`SELECT ${columns} FROM ${schema}.job WHERE name = $1 AND ${rest}`, [name, ...values])
    ).rows as Row[];
  const count = async (what: string, rest: string, ...values: unknown[]): Promise<number> =>
    (await select<{ count: number }>(`count(${what})::int`, rest, ...values))[0]!.count;

  return {
    name: checkName('queue', name),
    async read({ limit, dueBy }) {
      const queue = await boss.getQueue(name);
      if (!queue) throw new ForerunError('NOT_FOUND', `pg-boss has no queue named ${name}`);
      // Newer versions can block a job until others have ended.
      const queued = `state < 'active' ${'blockedCount' in queue ? 'AND NOT blocked' : ''}`;
      const sample = async (when: string, ...values: Date[]): Promise<WaitingJobs<BossJob<Data>>> => {
        const where = `${queued} AND ${when}`;
        const jobs = await select(
          COLUMNS,
          `${where} ORDER BY priority DESC, created_on LIMIT ${limit}`,
          ...values,
        );
        if (jobs.length < limit) return { waiting: jobs };
        const newest = await select(COLUMNS, `${where} ORDER BY start_after DESC LIMIT 1`, ...values);
        const total = await count('*', where, ...values);
        return { waiting: total > limit ? [...jobs, ...newest] : jobs, waitingCount: total };
      };
      const now = new Date();
      const delayed = await sample('start_after > $2 AND start_after <= $3', now, dueBy);
      const due = await sample('start_after <= $2', now);
      const running = await select(COLUMNS, `state = 'active'`);
      const serial = SERIAL_POLICIES.includes(queue.policy ?? '');
      const maxRunning = serial
        ? await count(`DISTINCT coalesce(singleton_key, '')`, `state <= 'active'`)
        : 0;
      return {
        ...due,
        behind: [delayed],
        running,
        paused: queue.paused,
        maxRunning: maxRunning || undefined,
      };
    },
    finished: ({ since, limit }) =>
      select(
        COLUMNS,
        `state IN ('completed', 'failed') AND started_on IS NOT NULL AND completed_on >= $2 ORDER BY completed_on DESC LIMIT $3`,
        since,
        limit,
      ),
    arrived: ({ from, to, leadSeconds }) =>
      count(
        '*',
        `start_after >= $2 AND start_after < $3 AND created_on >= $4`,
        from,
        to,
        new Date(+from - 1000 * leadSeconds),
      ),
  };
}
