import { checkName, checkObject } from '../core/checks.js';
import { checkSample, type Sample } from '../core/sample.js';
import { addRuns } from './changes.js';
import { knownFields, type RunRow, runRow } from './rows.js';
import type { Session } from './session.js';
import { chunksOf, countOf, onlyOn, raw, type Sql, sql, values } from './sql.js';
import type { StoreEntry } from './types.js';
import { importSamples, mergeSamples, sampleRow } from './workloads.js';

/** Entries are staged so many at a time. An import with no more runs adds them in one step, as appended ones are. */
const BATCH_ROWS = 1000;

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
  const scratch = (statements: Sql[]): Promise<void> =>
    session.call(() => staging.scratch(statements), signal);
  const runRows: RunRow[] = [];
  // By workload and time, since one statement may not change a row twice.
  const sampleRows = new Map<string, [string, Sample]>();
  let count = 0;
  let stagedRuns = 0;
  const stageRuns = (): Promise<void> => {
    const rows = runRows
      .splice(0)
      .map(({ job, id, time, ok, json }) => [stagedRuns++, job, id, time, ok, json]);
    return scratch(chunksOf(rows).map((some) => sql`INSERT INTO ${runs} ${values(some)}`));
  };
  const stageSamples = (): Promise<void> => {
    const rows = [...sampleRows.values()].map(([workload, sample]) => sampleRow(workload, sample));
    sampleRows.clear();
    return scratch(chunksOf(rows).map((some) => mergeSamples(samples, values(some))));
  };
  try {
    await scratch(createTables(runs, samples));
    for await (const entry of entries) {
      count++;
      checkObject('entry', entry);
      if ('run' in entry) runRows.push(runRow(entry.job, entry.run));
      else {
        checkSample(entry.sample);
        const key = `${entry.sample.time} ${checkName('workload', entry.workload)}`;
        sampleRows.set(key, [entry.workload, { ...knownFields(entry.sample), ...sampleRows.get(key)?.[1] }]);
      }
      if (runRows.length > BATCH_ROWS) await stageRuns();
      if (sampleRows.size >= BATCH_ROWS) await stageSamples();
    }
    await stageSamples();
    if (stagedRuns > 0) await stageRuns();
    let hidden = stagedRuns > 0 ? undefined : 0;
    while (hidden === undefined)
      hidden = await session.call(() => staging.hide(tables[0]!, stagedRuns), signal);
    const few = chunksOf(runRows.sort((one, other) => one.time - other.time));
    const statements = [...importSamples(samples), ...few.flatMap((rows) => addRuns(rows))];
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
