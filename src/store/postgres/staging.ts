import { type Sample, SAMPLE_FIELDS } from '../../core/sample.js';
import type { Staging } from '../backend.js';
import { isDisconnection, storeError } from './errors.js';
import type { Lease, Pool, Result } from './pool.js';
import { LABELLED_LOG, quoted } from './schema.js';

/** Moving the rows in is given longer than other statements: a second for every so many rows. */
const SLOWEST_ROWS_PER_SECOND = 2000;

/** The parameters that take {@link sampleColumns}, after the workload's. */
export const SAMPLE_ARRAYS = '$2::float8[], $3::float8[], $4::float8[], $5::float8[], $6::float8[]';

export function sampleColumns(samples: Sample[]): unknown[][] {
  return columnsOf(samples, ['time', ...SAMPLE_FIELDS]);
}

export const RUN_COLUMNS = ['job', 'id', 'time', 'ok', 'json', 'labelled'] as const;
/** The parameters that take {@link RUN_COLUMNS}. */
export const RUN_ARRAYS = '$1::text[], $2::text[], $3::float8[], $4::boolean[], $5::text[], $6::boolean[]';

export function columnsOf<Row>(rows: Row[], fields: readonly (keyof Row)[]): unknown[][] {
  return fields.map((field) => rows.map((row) => row[field]));
}

/** Rows wait in temporary tables of one transaction, which locks nothing until the commit. Closes `pool`. */
export async function stage(pool: Pool): Promise<Staging> {
  let lease: Lease | undefined;
  const discard = async (): Promise<void> => {
    lease?.release(true);
    await pool.close();
  };
  try {
    lease = await pool.lease();
    await lease.query(`
      BEGIN ISOLATION LEVEL READ COMMITTED;
      CREATE TEMP TABLE staged_runs (job text, id text, time float8, ok boolean, json text, labelled boolean, place bigserial)
        ON COMMIT DROP;
      CREATE TEMP TABLE staged_samples (workload text, time float8, cpu float8, io float8, memory float8,
        waiting float8) ON COMMIT DROP;
      -- Where the new runs lie in each job's log and, with no job, in the labelled log.
      CREATE TEMP TABLE stretches (job text COLLATE "C", first bigint, length bigint) ON COMMIT DROP`);
    return { ...stagingOn(pool, lease), discard };
  } catch (error) {
    await discard();
    throw storeError(pool.target.name, error, 'STORE_BUSY');
  }
}

function stagingOn(pool: Pool, lease: Lease): Omit<Staging, 'discard'> {
  const schema = quoted(pool.target.schema);
  let staged = 0;
  let added = 0;
  // The rows go with the connection, so losing it is not worth a retry.
  const failure = (error: unknown): Error => storeError(pool.target.name, error, 'STORE_UNAVAILABLE');
  const execute = <Row>(sql: string): Promise<Result<Row>> =>
    lease.query<Row>(sql, undefined, staged / SLOWEST_ROWS_PER_SECOND);
  /** A step that fails is undone, so that it can be tried again. */
  const step = async <T>(work: () => Promise<T>): Promise<T> => {
    try {
      await lease.query(`SAVEPOINT step; ${pool.limits}`);
      return await work();
    } catch (error) {
      if (!isDisconnection(error)) await lease.query('ROLLBACK TO step').catch(() => undefined);
      throw failure(error);
    }
  };

  return {
    async add(runs, samples) {
      try {
        await lease.query(
          `INSERT INTO pg_temp.staged_runs
           SELECT * FROM unnest(${RUN_ARRAYS})`,
          columnsOf(runs, RUN_COLUMNS),
        );
        await lease.query(
          `INSERT INTO pg_temp.staged_samples SELECT * FROM unnest($1::text[], ${SAMPLE_ARRAYS})`,
          [samples.map(({ workload }) => workload), ...sampleColumns(samples)],
        );
        staged += runs.length + samples.length;
      } catch (error) {
        throw failure(error);
      }
    },

    // No job is locked yet, so other writers carry on while the rows go in.
    prepare: () =>
      step(async () => {
        const samples = await execute(
          `INSERT INTO ${schema}.samples SELECT * FROM pg_temp.staged_samples ON CONFLICT DO NOTHING`,
        );
        const { rows } = await execute<{ runs: number }>(`
          WITH added AS (
            INSERT INTO ${schema}.runs (job, id, time, ok, json)
            SELECT job, id, time, ok, json FROM pg_temp.staged_runs ORDER BY time, place
            ON CONFLICT DO NOTHING RETURNING job, id, position),
          logged AS (
            INSERT INTO ${schema}.labelled SELECT position, job FROM added JOIN (
              SELECT DISTINCT ON (job, id) job, id, labelled FROM pg_temp.staged_runs
              WHERE EXISTS (SELECT FROM pg_temp.staged_runs WHERE labelled) ORDER BY job, id, time, place
            ) AS firsts USING (job, id) WHERE labelled RETURNING position),
          noted AS (
            INSERT INTO pg_temp.stretches SELECT job, min(position), count(*) FROM added GROUP BY job
            UNION ALL SELECT NULL, min(position), count(*) FROM logged HAVING count(*) > 0)
          SELECT count(*)::float8 AS runs FROM added`);
        added = samples.rowCount! + rows[0]!.runs;
        return true;
      }),

    // Locks as an append does. A reader may have passed our positions if another run lies among or above them,
    // and then a new revision has it start over.
    commit: () =>
      step(async () => {
        await execute(`
          SELECT FROM ${schema}.records, pg_temp.stretches WHERE ${LABELLED_LOG} AND job IS NULL FOR UPDATE OF records;
          INSERT INTO ${schema}.jobs AS jobs (name) SELECT job FROM pg_temp.stretches WHERE job IS NOT NULL ORDER BY job
            ON CONFLICT (name) DO UPDATE SET model = jobs.model;
          UPDATE ${schema}.jobs SET revision = DEFAULT FROM pg_temp.stretches WHERE name = job
            AND length < (SELECT count(*) FROM ${schema}.runs WHERE runs.job = name AND position >= first);
          UPDATE ${schema}.records SET text = gen_random_uuid() FROM pg_temp.stretches WHERE ${LABELLED_LOG}
            AND job IS NULL AND length < (SELECT count(*) FROM ${schema}.labelled WHERE position >= first);
          COMMIT`);
        return added;
      }),
  };
}
