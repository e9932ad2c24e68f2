import { checkInteger, checkName, checkObject, checkOneOf, checkTime } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { checkTuple, succeeded, thinTrace } from '../core/run.js';
import { Prediction } from '../model/prediction.js';
import { checkSample, RESOURCES, type Sample, SAMPLE_FIELDS, type WorkloadEvent } from '../core/sample.js';
import { newId } from './ids.js';
import { given, type Sql, sql } from './sql.js';
import type { NewRun, RangeOptions, StoredRun } from './types.js';

/** A run as it is kept: its JSON, and the fields that it is looked up by. */
export interface RunRow {
  job: string;
  id: string;
  /** The run's start, or when it was stored if that is unknown. */
  time: number;
  ok: boolean;
  json: string;
}

export function runRow(job: string, run: NewRun): RunRow {
  checkName('job', job);
  const { id = newId(), seconds, outcome = 'ok', ...others } = checkTuple(run);
  if (others.usage?.cpuTrace) others.usage.cpuTrace = thinTrace(others.usage.cpuTrace);
  // It may be a Prediction itself, from either build of the library.
  const forecast = (run.predicted as Partial<Prediction> | undefined)?.toJSON?.() ?? run.predicted;
  const predicted = forecast && Prediction.fromJSON(forecast).toJSON();
  const stored: StoredRun = { id, seconds, outcome, ...others, predicted };
  return { job, id, time: stored.time ?? Date.now(), ok: succeeded(run), json: JSON.stringify(stored) };
}

/** The key of the `running` record that goes when the run is appended. */
export function runningKey({ job, id }: { job: string; id: string }): string {
  return `${job}\n${id}`;
}

export function parseRow<T>(json: string, storeName: string, check?: (value: T) => void): T {
  try {
    const value = JSON.parse(json) as T;
    check?.(value);
    return value;
  } catch (cause) {
    throw new ForerunError('STORE_DAMAGED', `The store ${storeName} is damaged: a record is unreadable`, {
      cause,
    });
  }
}

/** A copy with just the fields that are known; databases give null for the others. */
export function knownFields(row: { time: number } & Partial<Record<keyof Sample, number | null>>): Sample {
  const sample: Sample = { time: row.time };
  for (const field of SAMPLE_FIELDS) {
    const value = row[field];
    if (typeof value === 'number') sample[field] = value;
  }
  return sample;
}

/** A summary without the fields that the database gave as null. */
export function withoutNulls<Row extends object>(row: Row): Row {
  return Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)) as Row;
}

export function checkedSample(sample: Sample): Sample {
  checkSample(sample);
  return knownFields(sample);
}

export function eventJson(event: WorkloadEvent): string {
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

/** Narrows `select` to a range, and gives its rows newest first. */
export function newestOf(select: Sql, { since, limit }: RangeOptions, ties = sql`, position DESC`): Sql {
  if (since !== undefined) checkTime('since', since);
  if (limit !== undefined) checkInteger('limit', limit, 0);
  return sql`
    ${select} ${given(since, sql`AND time >= ${since}`)} ORDER BY time DESC ${ties} ${given(limit, sql`LIMIT ${limit}`)}`;
}

export function sortedBy<Key extends string, T extends Record<Key, string>>(key: Key, items: T[]): T[] {
  return items.sort((a, b) => (a[key] < b[key] ? -1 : 1));
}
