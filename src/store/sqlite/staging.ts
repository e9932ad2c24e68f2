import { SAMPLE_FIELDS } from '../../core/sample.js';
import type { Staging } from '../backend.js';
import type { Connection } from './connection.js';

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
      CREATE TABLE ${runs} (job TEXT, id TEXT, time REAL, ok INTEGER, json TEXT, labelled INTEGER);
      CREATE TABLE ${samples} (workload TEXT, time REAL, cpu REAL, io REAL, memory REAL, waiting REAL)`),
  );
  return {
    add: async (runRows, sampleRows) =>
      connection.scratch(() => {
        connection.insert(
          `INSERT INTO ${runs}`,
          runRows.map(({ job, id, time, ok, json, labelled }) => [
            job,
            id,
            time,
            Number(ok),
            json,
            Number(labelled),
          ]),
        );
        connection.insert(
          `INSERT INTO ${samples}`,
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
    prepare: async () => true,
    commit: async () =>
      connection.write(() => {
        connection.change(`INSERT OR IGNORE INTO jobs (name) SELECT DISTINCT job FROM ${runs}`);
        const addedRuns = connection.change(`
          INSERT OR IGNORE INTO runs (job, id, time, ok, json)
          SELECT key, id, time, ok, json FROM ${runs} AS staged JOIN jobs ON name = job
          ORDER BY time, staged.rowid`);
        connection.change(`
          INSERT OR IGNORE INTO labelled SELECT position FROM ${runs} AS staged JOIN jobs ON name = staged.job
          JOIN runs ON runs.job = key AND runs.id = staged.id AND runs.json = staged.json WHERE staged.labelled`);
        return (
          addedRuns + connection.change(`INSERT INTO samples SELECT * FROM ${samples} WHERE true ${FILL_IN}`)
        );
      }),
    discard: async () =>
      connection.scratch(() => connection.execute(`DROP TABLE ${runs}; DROP TABLE ${samples}`)),
  };
}
