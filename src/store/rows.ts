import { checkName } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { succeeded, thinTrace } from '../core/run.js';
import { checkTaught } from '../model/learner.js';
import { Prediction } from '../model/prediction.js';
import { newId } from './ids.js';
import type { NewRun, StoredRun } from './types.js';

/** A run as it is kept: its JSON, and the fields that it is looked up by. */
export interface RunRow {
  job: string;
  id: string;
  /** The run's start, or when it was stored if that is unknown. */
  time: number;
  ok: boolean;
  json: string;
  /** It stands in for a run whose end is not known, and gives way to that. */
  lost?: boolean;
}

export function runRow(job: string, run: NewRun): RunRow {
  checkName('job', job);
  const { id = newId(), seconds, outcome = 'ok', ...others } = checkTaught(run);
  if (others.usage?.cpuTrace) others.usage.cpuTrace = thinTrace(others.usage.cpuTrace);
  // It may be a Prediction itself, from either build of the library.
  const forecast = (run.predicted as Partial<Prediction> | undefined)?.toJSON?.() ?? run.predicted;
  const predicted = forecast && Prediction.fromJSON(forecast).toJSON();
  const stored: StoredRun = { id, seconds, outcome, ...others, predicted };
  const json = JSON.stringify(stored);
  return { job, id, time: stored.time ?? Date.now(), ok: succeeded(run), json, lost: others.usage?.lost };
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

/** A copy with just the fields that are known. Databases give null for the others. */
export function knownFields<Row extends object>(row: Row): Row {
  const known = {} as Row;
  for (const field in row) if (row[field] !== null && row[field] !== undefined) known[field] = row[field];
  return known;
}
