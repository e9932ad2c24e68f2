import { LOCK_LOG, LOG_REVISION } from '../dialects.js';
import { Unanswered } from '../failures.js';
import { raw, type Result, type Sql, sql, type Staging } from '../sql.js';
import { BEGIN, type Server, storeError, UNLOCK_IF_FROZEN } from './server.js';

/** Moving the rows in is given longer than other statements: a second for every so many rows. */
const SLOWEST_ROWS_PER_SECOND = 2000;

const IMPORTED = sql`SELECT min(first) AS first, sum(length) AS length FROM stretches`;

/** A reader may have passed our positions if another run lies among or above them. A new revision has it start over. */
const SHOW = [
  LOCK_LOG,
  sql`INSERT INTO jobs (name) SELECT job FROM stretches ON CONFLICT DO NOTHING`,
  sql`
    UPDATE jobs SET revision = DEFAULT FROM stretches
    WHERE name = job AND length < (SELECT count(*) FROM runs WHERE runs.job = name AND position >= first)`,
  sql`
    UPDATE records SET text = gen_random_uuid() FROM (${IMPORTED}) AS imported
    WHERE ${LOG_REVISION} AND length < (SELECT count(*) FROM runs WHERE position >= first)`,
];

/** An import is one transaction, which takes the lock that other writers need only as it commits. */
export async function stage(server: Server): Promise<Staging> {
  const { send, release } = await server.connect('long');
  await send([BEGIN, ...server.settings]).catch((error: unknown) => {
    release(false);
    throw error;
  });
  let hidden = false;

  /** A step that fails is undone, so that it can be tried again. */
  async function step<Row>(statements: Sql[], rows: number): Promise<Result<Row>[]> {
    try {
      return (await send<Row>([sql`SAVEPOINT step`, ...statements], rows / SLOWEST_ROWS_PER_SECOND)).slice(1);
    } catch (cause) {
      // The rows go with the connection, so losing it is not worth a retry.
      const error = storeError(server.target.name, cause, 'STORE_UNAVAILABLE');
      if (!(error instanceof Unanswered)) await send([sql`ROLLBACK TO step`]).catch(() => undefined);
      throw error;
    }
  }

  return {
    scratch: async (statements) => void (await step([...statements, sql`RELEASE step`], 0)),
    async hide(table, rows) {
      const [, , , total] = await step<{ runs: number }>(
        [
          UNLOCK_IF_FROZEN,
          sql`CREATE TEMP TABLE stretches (job text COLLATE "C", first bigint, length bigint) ON COMMIT DROP`,
          sql`
            WITH added AS (
              INSERT INTO runs (job, id, time, ok, json) SELECT job, id, time, ok, json FROM ${raw(table)}
              ORDER BY time, place ON CONFLICT DO NOTHING RETURNING job, position)
            INSERT INTO stretches SELECT job, min(position), count(*) FROM added GROUP BY job`,
          sql`SELECT coalesce(sum(length), 0)::float8 AS runs FROM stretches`,
        ],
        rows,
      );
      hidden = true;
      return total!.rows[0]!.runs;
    },
    commit: async (statements, rows) =>
      (await step([...statements, ...(hidden ? SHOW : []), sql`COMMIT`], rows)).slice(0, statements.length),
    discard: async () => release(false),
  };
}
