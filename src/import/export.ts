import type { StoredRun } from '../store/types.js';

export const RUN_FORMAT = 'forerun-run';
export const RUN_VERSION = 1;

/** Gives the same runs each time it is called, possibly followed by newer ones. */
export type RunSource = () => AsyncIterable<StoredRun> | Iterable<StoredRun>;

type Field = (run: StoredRun) => string | number | undefined;

const FIELDS: Record<string, Field> = {
  id: (run) => run.id,
  time: (run) => (run.time === undefined ? undefined : timeText(run.time)),
  host: (run) => run.host,
  seconds: (run) => run.seconds,
  outcome: (run) => run.outcome,
  size: (run) => run.size,
  probe_cpu: (run) => run.probe?.cpu,
  probe_memory: (run) => run.probe?.memory,
  probe_disk: (run) => run.probe?.disk,
  probe_method: (run) => run.probe?.method,
  predicted_seconds: (run) => run.predicted?.seconds,
  predicted_low: (run) => run.predicted?.low,
  predicted_high: (run) => run.predicted?.high,
  predicted_mean: (run) => run.predicted?.mean,
  predicted_runs: (run) => run.predicted?.runs,
  predicted_quantiles: (run) => run.predicted?.quantiles.join(' '),
  predicted_swings_mean: (run) => run.predicted?.swings?.mean,
  predicted_swings_spread: (run) => run.predicted?.swings?.spread,
  predicted_swings_runs: (run) => run.predicted?.swings?.runs,
};

const YEAR_10000 = 253_402_300_800_000;

/** ISO 8601 wherever that is exact. */
function timeText(time: number): string {
  return Number.isInteger(time) && time >= 0 && time < YEAR_10000
    ? new Date(time).toISOString()
    : `${time} ms`;
}

/**
 * A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`, also in full width or after white space. An
 * apostrophe disarms it. Text that starts with one gets another, so that exactly one can always be taken off,
 * and so does text that ends in white space, so that all other text can be trimmed.
 */
function guardText(text: string): string {
  return /^[=+\-@＝＋－＠'\s]|\s$/.test(text) ? `'${text}` : text;
}

export function unguardText(text: string): string {
  return text.startsWith("'") ? text.slice(1) : text.trim();
}

/** A name that a header could not hold exactly is written as a JSON string. */
function signalLabel(name: string): string {
  return `signal:${/^["\s]|\s$|[\p{Cc}\p{Cs}]/u.test(name) ? JSON.stringify(name) : name}`;
}

/** The signal that a column's label names, in an export or as a nested JSON field. */
export function signalOf(label: string): string | undefined {
  if (label.startsWith('signals.')) return label.slice('signals.'.length);
  const name = /^signals?[:._](.*)$/is.exec(label.trim())?.[1];
  try {
    return name?.startsWith('"') ? String(JSON.parse(name)) : name;
  } catch {
    return name;
  }
}

export async function* jsonLines(jobs: Map<string, RunSource>): AsyncIterable<string> {
  for (const [job, runs] of jobs)
    for await (const run of runs())
      yield `${JSON.stringify({ format: RUN_FORMAT, version: RUN_VERSION, job, ...run })}\n`;
}

/** Goes over the runs twice, since every signal needs its column before the first row is written. */
export async function* csvLines(jobs: Map<string, RunSource>): AsyncIterable<string> {
  const { stringify } = await import('csv-stringify/sync');
  const line = (cells: ReturnType<Field>[]): string =>
    stringify([cells], { quoted_match: /[;\t\r\n|]|\s$/, cast: { string: guardText } });
  const signals = new Set<string>();
  const counts = new Map<string, number>();
  for (const [job, runs] of jobs) {
    let count = 0;
    for await (const run of runs()) {
      for (const name in run.signals) signals.add(name);
      count++;
    }
    counts.set(job, count);
  }
  const names = [...signals].sort();
  const fields = Object.values(FIELDS);
  yield line(['job', ...Object.keys(FIELDS), ...names.map(signalLabel)]);
  for (const [job, runs] of jobs) {
    let left = counts.get(job)!;
    for await (const run of runs()) {
      // A run stored since the first pass might have a signal that has no column.
      if (left-- === 0) break;
      const { signals: own = {} } = run;
      const values = names.map((name) => (Object.hasOwn(own, name) ? own[name] : undefined));
      yield line([job, ...fields.map((field) => field(run)), ...values]);
    }
  }
}
