import { type Sample, SAMPLE_FIELDS } from '../../core/sample.js';
import type { Staging } from '../backend.js';
import { isDisconnection, storeError } from './errors.js';
import type { Lease, Pool } from './pool.js';
import { quoted } from './schema.js';

/** The commit is given longer than other statements: a second for every so many rows. */
const SLOWEST_ROWS_PER_SECOND = 2000;

/** The parameters that take {@link sampleColumns}, after the workload's. */
export const SAMPLE_ARRAYS = '$2::float8[], $3::float8[], $4::float8[], $5::float8[], $6::float8[]';

export function sampleColumns(samples: Sample[]): unknown[][] {
  return columnsOf(samples, ['time', ...SAMPLE_FIELDS]);
}

function columnsOf<Row>(rows: Row[], fields: (keyof Row)[]): unknown[][] {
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
      CREATE TEMP TABLE staged_runs (job text, id text, time float8, ok boolean, json text, place bigserial)
        ON COMMIT DROP;
      CREATE TEMP TABLE staged_samples (workload text, time float8, cpu float8, io float8, memory float8,
        waiting float8) ON COMMIT DROP`);
    return { ...stagingOn(pool, lease), discard };
  } catch (error) {
    await discard();
    throw storeError(pool.target.name, error, 'STORE_BUSY');
  }
}

function stagingOn(pool: Pool, lease: Lease): Omit<Staging, 'discard'> {
  const schema = quoted(pool.target.schema);
  let staged = 0;
  // The rows go with the connection, so losing it is not worth a retry.
  const failure = (error: unknown): Error => storeError(pool.target.name, error, 'STORE_UNAVAILABLE');
  const insert = async (sql: string): Promise<number> =>
    (await lease.query(sql, undefined, staged / SLOWEST_ROWS_PER_SECOND)).rowCount!;

  return {
    async add(runs, samples) {
      try {
        await lease.query(
          `INSERT INTO pg_temp.staged_runs
           SELECT * FROM unnest($1::text[], $2::text[], $3::float8[], $4::boolean[], $5::text[])`,
          columnsOf(runs, ['job', 'id', 'time', 'ok', 'json']),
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

    async commit() {
      try {
        await lease.query(`SAVEPOINT staged; ${pool.limits}`);
        const samples = await insert(
          `INSERT INTO ${schema}.samples SELECT * FROM pg_temp.staged_samples ON CONFLICT DO NOTHING`,
        );
        // Locks the jobs as an append does, and in one order so that two imports cannot deadlock.
        await insert(`
          INSERT INTO ${schema}.jobs AS jobs (name) SELECT DISTINCT job FROM pg_temp.staged_runs ORDER BY job
          ON CONFLICT (name) DO UPDATE SET model = jobs.model`);
        const runs = await insert(`
          INSERT INTO ${schema}.runs (job, id, time, ok, json)
          SELECT job, id, time, ok, json FROM pg_temp.staged_runs ORDER BY time, place ON CONFLICT DO NOTHING`);
        await insert('COMMIT');
        return runs + samples;
      } catch (error) {
        if (!isDisconnection(error)) await lease.query('ROLLBACK TO staged').catch(() => undefined);
        throw failure(error);
      }
    },
  };
}
