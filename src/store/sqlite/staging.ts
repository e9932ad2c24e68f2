import { SAMPLE_FIELDS } from '../../core/sample.js';
import type { Staging } from '../backend.js';
import type { Connection, Parameter } from './connection.js';

/** A call into the driver costs more than the row that it carries. */
const ROWS_AT_ONCE = 50;

/** CPU and disk use often come in files of their own, so a known sample takes the fields that it lacks. */
const FILL_IN = `ON CONFLICT DO UPDATE
  SET ${SAMPLE_FIELDS.map((field) => `${field} = coalesce(${field}, excluded.${field})`).join(', ')}
  WHERE ${SAMPLE_FIELDS.map((field) => `(${field} IS NULL AND excluded.${field} IS NOT NULL)`).join(' OR ')}`;

/** Rows wait in temporary tables on disk, so memory stays flat and the store is locked only for the commit. */
export function stage(connection: Connection, number: number): Staging {
  const runs = `temp.staged_runs_${number}`;
  const samples = `temp.staged_samples_${number}`;
  connection.scratch(() =>
    connection.execute(`
      CREATE TABLE ${runs} (job TEXT, id TEXT, time REAL, ok INTEGER, json TEXT);
      CREATE TABLE ${samples} (workload TEXT, time REAL, cpu REAL, io REAL, memory REAL, waiting REAL)`),
  );
  return {
    add: async (runRows, sampleRows) =>
      connection.scratch(() => {
        insert(
          connection,
          runs,
          runRows.map(({ job, id, time, ok, json }) => [job, id, time, Number(ok), json]),
        );
        insert(
          connection,
          samples,
          sampleRows.map(({ workload, time, cpu, io, memory, waiting }) => [
            workload,
            time,
            cpu,
            io,
            memory,
            waiting,
          ]),
        );
      }),
    commit: async () =>
      connection.write(() => {
        connection.change(`INSERT OR IGNORE INTO jobs (name) SELECT DISTINCT job FROM ${runs}`);
        const addedRuns = connection.change(`
          INSERT OR IGNORE INTO runs (job, id, time, ok, json)
          SELECT key, id, time, ok, json FROM ${runs} AS staged JOIN jobs ON name = job
          ORDER BY time, staged.rowid`);
        return (
          addedRuns + connection.change(`INSERT INTO samples SELECT * FROM ${samples} WHERE true ${FILL_IN}`)
        );
      }),
    discard: async () =>
      connection.scratch(() => connection.execute(`DROP TABLE ${runs}; DROP TABLE ${samples}`)),
  };
}

function insert(connection: Connection, table: string, rows: Parameter[][]): void {
  for (let from = 0; from < rows.length;) {
    const count = rows.length - from >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
    const values = Array(count)
      .fill(`(${rows[0]!.map(() => '?').join()})`)
      .join();
    connection.change(`INSERT INTO ${table} VALUES ${values}`, ...rows.slice(from, (from += count)).flat());
  }
}
