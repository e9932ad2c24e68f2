// Statements on workloads' samples and events. A row that has an `expires` was recorded with a retention.
import { checkName, checkObject, checkOneOf, checkTime } from '../core/checks.js';
import { refuseMisspellings } from '../core/options.js';
import { RESOURCES, type Sample, SAMPLE_FIELDS, type WorkloadEvent } from '../core/sample.js';
import { chunksOf, counted, given, raw, type Sql, sql, type Value, values } from './sql.js';

export const SAMPLE_COLUMNS = raw(['time', ...SAMPLE_FIELDS].join(', '));

export const LIST_WORKLOADS = sql`
  SELECT workload AS name, count(time) AS samples, max(time) AS "lastTime" FROM (
    SELECT workload, time FROM samples UNION ALL SELECT DISTINCT workload, CAST(NULL AS double precision) FROM events
  ) AS known GROUP BY workload ORDER BY workload`;

export function sampleRow(workload: string, sample: Sample): Value[] {
  // An `id` of the user's own is no misspelling of `io`.
  refuseMisspellings('the sample', sample, ['time', 'id', ...SAMPLE_FIELDS]);
  return [workload, sample.time, ...SAMPLE_FIELDS.map((field) => sample[field])];
}

function expiryOf(time: number, retentionSeconds: number | undefined): number | undefined {
  return retentionSeconds === undefined ? undefined : time + 1000 * retentionSeconds;
}

/** Adds the samples whose time is new to the workload. */
export function addSamples(workload: string, samples: readonly Sample[], retentionSeconds?: number): Sql[] {
  const rows = samples.map((sample) => [
    ...sampleRow(workload, sample),
    expiryOf(sample.time, retentionSeconds),
  ]);
  return chunksOf(rows).map((some) =>
    counted(
      sql`INSERT INTO samples (workload, ${SAMPLE_COLUMNS}, expires) ${values(some)} ON CONFLICT DO NOTHING`,
    ),
  );
}

export function addEvent(workload: string, event: WorkloadEvent, retentionSeconds?: number): Sql {
  const json = eventJson(event);
  return sql`
    INSERT INTO events (workload, time, json, expires)
    VALUES (${workload}, ${event.time}, ${json}, ${expiryOf(event.time, retentionSeconds)}) ON CONFLICT DO NOTHING`;
}

function eventJson(event: WorkloadEvent): string {
  checkOneOf('event.type', checkObject('event', event).type, ['profile', 'move']);
  const time = checkTime('event.time', event.time);
  if (event.type === 'profile') {
    const profile = checkOneOf('event.profile', event.profile, [...RESOURCES, 'idle']);
    return JSON.stringify({ type: event.type, time, profile });
  }
  const from = checkName('event.from', event.from);
  const to = checkName('event.to', event.to);
  return JSON.stringify({ type: event.type, time, from, to, reason: String(event.reason ?? '') });
}

/** CPU and disk use often come in files of their own, so a known sample takes the fields that it lacks. */
export function mergeSamples(table: Sql, rows: Sql): Sql {
  const filled = SAMPLE_FIELDS.map((field) => `${field} = coalesce(known.${field}, excluded.${field})`);
  const gaps = SAMPLE_FIELDS.map((field) => `(known.${field} IS NULL AND excluded.${field} IS NOT NULL)`);
  return sql`
    INSERT INTO ${table} AS known (workload, ${SAMPLE_COLUMNS}) ${rows}
    ON CONFLICT (workload, time) DO UPDATE SET ${raw(filled.join(', '))} WHERE ${raw(gaps.join(' OR '))}`;
}

/** A recorded sample that an import also holds is kept for good. */
export function importSamples(table: Sql): Sql[] {
  return [
    counted(mergeSamples(sql`samples`, sql`SELECT * FROM ${table} WHERE true`)),
    sql`
      UPDATE samples SET expires = NULL
      WHERE (workload, time) IN (SELECT workload, time FROM ${table}) AND expires IS NOT NULL`,
  ];
}

/** Removes the samples and events, of one workload or of all, that expired before an instant. */
export function removeExpired(instant: number, workload?: string): Sql[] {
  const expired = sql`expires < ${instant} ${given(workload, sql`AND workload = ${workload}`)}`;
  return [sql`DELETE FROM events WHERE ${expired}`, sql`DELETE FROM samples WHERE ${expired}`];
}
