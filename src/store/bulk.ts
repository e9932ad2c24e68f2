import { checkName, checkObject } from '../core/checks.js';
import type { Sample } from '../core/sample.js';
import { addRuns } from './changes.js';
import { JOB_KEY } from './dialects.js';
import { checkedSample, runRow } from './rows.js';
import type { Session } from './session.js';
import { chunksOf, counted, countOf, onlyOn, raw, type Sql, sql, type Value, values } from './sql.js';
import type { StoreEntry } from './types.js';
import { importSamples, mergeSamples, sampleRow } from './workloads.js';

const BATCH_ROWS = 1000;
/** Up to this many runs are added in one step, as appended ones are. */
const SMALL_IMPORT_RUNS = 1000;

/** Gives each import's tables names of their own. */
let imports = 0;

/** Streams entries into temporary tables, so that memory stays flat and nothing is locked, and commits them together. */
export async function appendAll(
  session: Session,
  entries: Iterable<StoreEntry> | AsyncIterable<StoreEntry>,
  signal?: AbortSignal,
): Promise<{ added: number; known: number }> {
  session.checkWritable();
  const tables = [`staged_runs_${++imports}`, `staged_samples_${imports}`];
  const [runs, samples] = tables.map(raw) as [Sql, Sql];
  const staging = await session.call((database) => database.stage(), signal);
  const runRows: Value[][] = [];
  // By workload and time, since one statement may not change a row twice.
  const sampleRows = new Map<string, [string, Sample]>();
  const flush = async (): Promise<void> => {
    const merged = [...sampleRows.values()].map(([workload, sample]) => sampleRow(workload, sample));
    const statements = [
      ...chunksOf(runRows.splice(0)).map((some) => sql`INSERT INTO ${runs} ${values(some)}`),
      ...chunksOf(merged).map((some) => mergeSamples(samples, values(some))),
    ];
    sampleRows.clear();
    await session.call(() => staging.scratch(statements), signal);
  };
  try {
    await session.call(() => staging.scratch(createTables(runs, samples)), signal);
    let [count, runCount] = [0, 0];
    for await (const entry of entries) {
      checkObject('entry', entry);
      if ('run' in entry) {
        const { job, id, time, ok, json } = runRow(entry.job, entry.run);
        runRows.push([runCount++, job, id, time, ok, json]);
      } else {
        const [workload, sample] = [checkName('workload', entry.workload), checkedSample(entry.sample)];
        const key = `${sample.time} ${workload}`;
        sampleRows.set(key, [workload, { ...sample, ...sampleRows.get(key)?.[1] }]);
      }
      if (++count % BATCH_ROWS === 0) await flush();
    }
    await flush();
    const statements = importSamples(samples);
    let hidden = runCount > SMALL_IMPORT_RUNS ? undefined : 0;
    if (hidden === 0) {
      const withJobs = sql`FROM ${runs} CROSS JOIN jobs WHERE name = job`;
      const adding = addRuns({
        names: sql`SELECT DISTINCT job FROM ${runs} WHERE true`,
        ids: sql`SELECT ${JOB_KEY}, id ${withJobs}`,
        rows: sql`SELECT ${JOB_KEY}, id, time, ok, json ${withJobs} ORDER BY time, place`,
      });
      statements.push(...adding.slice(0, -1), counted(adding.at(-1)!));
    }
    while (hidden === undefined)
      hidden = await session.call(() => staging.hide(tables[0]!, runCount), signal);
    signal?.throwIfAborted();
    // No signal from here on: the caller has to learn whether the commit happened.
    const results = await session.callInOrder(() => staging.commit(statements, count));
    const added = hidden + countOf(statements, results);
    return { added, known: count - added };
  } finally {
    // The tables go with the connection at the latest, so a failure here must not hide the result.
    await session.call(() => staging.discard(tables)).catch(() => undefined);
  }
}

function createTables(runs: Sql, samples: Sql): Sql[] {
  // A pooler hands the session to other clients after the commit.
  const lifetime = onlyOn('postgres', sql`ON COMMIT DROP`);
  return [
    sql`CREATE TEMP TABLE ${runs} (place bigint, job text, id text, time double precision, ok boolean, json text) ${lifetime}`,
    sql`
      CREATE TEMP TABLE ${samples} (
        workload text, time double precision, cpu double precision, io double precision, memory double precision,
        waiting double precision, PRIMARY KEY (workload, time)
      ) ${lifetime}`,
  ];
}
