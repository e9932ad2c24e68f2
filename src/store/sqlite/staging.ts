import { SAMPLE_FIELDS } from '../../core/sample.js';
import type { Staging } from '../backend.js';
import type { Connection } from './connection.js';
import { PendingImport } from './pending-import.js';
import { appendRuns } from './runs.js';

/** Up to this many runs are added in one transaction, as appended ones are. */
const SMALL_IMPORT_RUNS = 1000;

/** CPU and disk use often come in files of their own, so a known sample takes the fields that it lacks. */
const FILL_IN = `ON CONFLICT DO UPDATE
  SET ${SAMPLE_FIELDS.map((field) => `${field} = coalesce(${field}, excluded.${field})`).join(', ')}
  WHERE ${SAMPLE_FIELDS.map((field) => `(${field} IS NULL AND excluded.${field} IS NOT NULL)`).join(' OR ')}`;

/** Rows wait in temporary tables on disk, so memory stays flat and the store is not locked meanwhile. */
export function stage(db: Connection, number: number): Staging {
  const runs = `temp.staged_runs_${number}`;
  const samples = `temp.staged_samples_${number}`;
  db.scratch(() =>
    db.execute(`
      CREATE TABLE ${runs} (job TEXT, id TEXT, time REAL, ok INTEGER, json TEXT, labelled INTEGER);
      CREATE TABLE ${samples} (workload TEXT, time REAL, cpu REAL, io REAL, memory REAL, waiting REAL)`),
  );
  let staged = 0;
  let pending: PendingImport | undefined;
  const addRuns = (): number =>
    pending?.publish() ??
    appendRuns(db, db.all(`SELECT * FROM ${runs} ORDER BY time, rowid`)).filter(Boolean).length;

  return {
    add: async (runRows, sampleRows) =>
      db.scratch(() => {
        db.insert(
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
        db.insert(
          `INSERT INTO ${samples}`,
          sampleRows.map((row) => [row.workload, row.time, ...SAMPLE_FIELDS.map((field) => row[field])]),
        );
        staged += runRows.length;
      }),
    prepare: async () =>
      staged <= SMALL_IMPORT_RUNS || (pending ??= new PendingImport(db, runs, staged)).step(),
    commit: async () =>
      db.write(
        () => addRuns() + db.change(`INSERT INTO samples SELECT * FROM ${samples} WHERE true ${FILL_IN}`),
      ),
    discard: async () => {
      db.scratch(() =>
        db.execute(`DROP TABLE ${runs}; DROP TABLE ${samples}; DROP TABLE IF EXISTS ${runs}_order`),
      );
      pending?.release();
    },
  };
}
