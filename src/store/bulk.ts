import { checkName, checkObject } from '../core/checks.js';
import { checkSample, type Sample } from '../core/sample.js';
import { addRuns } from './changes.js';
import { moveToEnd, overtakenRuns } from './jobs.js';
import { knownFields, type RunRow, runRow } from './rows.js';
import type { Session } from './session.js';
import { chunksOf, countOf, onlyOn, raw, type Sql, sql, values } from './sql.js';
import type { StoreEntry } from './types.js';
import { importSamples, mergeSamples, sampleRow } from './workloads.js';

/** Entries are staged so many at a time. An import with no more runs adds them in one step, as appended ones are. */
const BATCH_ROWS = 1000;
/** Runs that overlap, or come from several sources, are out of order by less than this. */
const USUAL_DISORDER_MS = 86_400_000;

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
  const latestEnds = new Map<string, number>();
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
      if ('run' in entry) {
        const row = runRow(entry.job, entry.run);
        const end = row.time + 1000 * entry.run.seconds;
        latestEnds.set(row.job, Math.max(end, latestEnds.get(row.job) ?? end));
        runRows.push(row);
      } else {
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
    await keepNewestLast(session, latestEnds);
    return { added, known: count - added };
  } finally {
    // The tables go with the connection at the latest, so a failure here must not hide the result.
    await session.call(() => staging.discard(tables)).catch(() => undefined);
  }
}

/** Models take the runs that were stored last for the present, so old history must not come after a job's newer runs. */
async function keepNewestLast(session: Session, latestEnds: Map<string, number>): Promise<void> {
  for (const jobs of chunksOf([...latestEnds])) {
    const selects = jobs.map(([job, end]) => overtakenRuns(job, end + USUAL_DISORDER_MS));
    const found = await session.read(selects.map((select) => sql`${select} LIMIT 1`));
    for (const [index, [job]] of jobs.entries())
      if (found[index]!.length > 0) await session.write(moveToEnd(job, selects[index]!));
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
