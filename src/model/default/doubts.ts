// What past runs cannot show: that a condition is new, or that what was known of a host has grown old.
import { clamp } from '../../core/statistics.js';
import { errorOfSize } from '../size-effect.js';
import { FIRST_SIGNAL_INPUT, levelOf } from './inputs.js';
import { isInScope, type Knowledge, type Scope } from './knowledge.js';
import { OWN_SIGNALS } from './readings.js';
import { HOST, overlaps, type Query, RECENT_ROWS, type Row } from './table.js';
import { termEffect } from './work.js';

/** What was seen on a host is half stale after this long, plus some multiples of the time over which it was seen. */
const HALF_STALE_SECONDS = 3 * 86_400;
const SPANS_TO_STALE = 3;
/** When it is wholly stale, what this many runs showed is as likely to hold as not. */
const EVEN_ODDS_RUNS = 8;
/** Less doubt than this is ignored. */
const LEAST_DOUBT = 0.02;
/** Standard deviations in log time for the second host, and for the second value of a label, that a job meets. */
const SECOND_HOST_DEVIATION = 0.2;
export const SECOND_VALUE_DEVIATION = 0.7;
/** What each unit by which a signal lies beyond those seen adds. */
const BEYOND_RANGE_DEVIATION = 0.2;
/**
 * The excess error after pauses is learnt at `rate`. It starts as the room that the limit leaves, but at most
 * `perSurprise` times the job's worst surprise, all in log time.
 */
const NEW_BATCH = { rate: 0.35, mostRoom: 3, perSurprise: 3, leastSurprise: 0.3 };
/** Standard deviations per unit of that excess: as for normal errors, or far more where a limit bounds the range anyway. */
const PER_EXCESS = { unlimited: 1.25, limited: 7 };

/** The probability that what `rows` showed of a machine still holds at `time`. */
function trustIn(rows: readonly Row[], time: number | undefined): number {
  const first = rows[0]?.time;
  const last = rows.at(-1)?.time;
  if (time === undefined || first === undefined || last === undefined) return 1;
  const age = Math.abs(time - last);
  const staleness = age / (age + HALF_STALE_SECONDS + SPANS_TO_STALE * Math.abs(last - first));
  return 1 / (1 + (staleness * EVEN_ODDS_RUNS ** 2) / rows.length ** 2);
}

/** A log time that past runs showed, and the probability that it still holds. */
type Doubted = { effect: number; trust: number };

/** A slowdown of the query's host that may have passed since: the last change if the job is not known to be its cause. */
export function doubtedEffect(knowledge: Knowledge, query: Query): Doubted | undefined {
  const { change, fit, table } = knowledge;
  const doubted = (effect: number, scope: Scope, from: number): Doubted | undefined => {
    const seenIn = table.rows.filter((row) => row.serial >= from && isInScope(knowledge, scope, row));
    const trust = trustIn(seenIn, query.time);
    return trust < 1 - LEAST_DOUBT ? { effect, trust } : undefined;
  };
  const mayPass = change && change.shift.cause !== 'job' && change.serial > table.rows[0]!.serial;
  if (mayPass && isInScope(knowledge, change.scope, query))
    return doubted(change.moved, change.scope, change.serial);
  const ofHost = fit!.work.terms.find(({ factors }) => factors.length === 1 && factors[0] === HOST);
  const effect = ofHost && termEffect(ofHost, query);
  return effect === undefined ? undefined : doubted(effect, { host: query.values[HOST]!, kind: null }, 0);
}

/** The places of the query's values that no run has had, but for identifiers, where a new value is the rule. */
export function newValues({ fit, values }: Knowledge, query: Query): number[] {
  return [...query.values.keys()].filter((place) => {
    const column = values[place]!;
    const value = query.values[place]!;
    if (value === 0 || fit!.work.identifiers.includes(place) || column.lastIndexOf(value) >= 0) return false;
    // A history that names no host is taken to be of whichever host asks.
    return place !== HOST || column.some((host) => host !== 0);
  });
}

/** The variance in log time to allow for a host or label value never seen, and for a size or signal beyond those seen. */
export function noveltyVariance(knowledge: Knowledge, query: Query, inputs: readonly number[]): number {
  const { table, fit, values, least, most } = knowledge;
  let variance = errorOfSize(fit!.work.size, query.size) ** 2;
  for (const place of newValues(knowledge, query)) {
    // The more values have been seen, the better the runs show how values differ.
    const seen = new Set(values[place]).size;
    variance += ((place === HOST ? SECOND_HOST_DEVIATION : SECOND_VALUE_DEVIATION) / seen) ** 2;
  }
  table.signals.forEach(({ name }, index) => {
    const place = FIRST_SIGNAL_INPUT + index;
    const beyond = Math.max(inputs[place]! - most[place]!, least[place]! - inputs[place]!);
    if (beyond > 0 && !OWN_SIGNALS.has(name)) variance += (BEYOND_RANGE_DEVIATION * beyond) ** 2;
  });
  return variance;
}

/**
 * The standard deviation in log time to allow for a batch that follows a pause being other work than the last. All its
 * runs are predicted before one has ended, so they go wrong together, and the calibrator hears of it too late.
 */
export function newBatchDeviation({ fit, afterPause }: Knowledge, freshness: number, room: number): number {
  const surprise = NEW_BATCH.perSurprise * (afterPause.worst - NEW_BATCH.leastSurprise);
  const excess =
    afterPause.excess + afterPause.unknown * clamp(Math.min(room, surprise), 0, NEW_BATCH.mostRoom);
  const perExcess = room > 0 ? PER_EXCESS.limited : PER_EXCESS.unlimited;
  return perExcess * fit!.overlapShare * (1 - freshness) * Math.max(0, excess);
}

/**
 * The standard deviation in log time to allow for runs that go on side by side sharing their luck, so that the recent
 * scores are worth few independent ones. The shared part of the error is what knowing the others' times would remove.
 */
export function sideBySideDeviation({ table, tuning, overlapTuning }: Knowledge): number {
  const shared = tuning.error ** 2 - (overlapTuning ?? tuning).error ** 2;
  if (shared <= 0) return 0;
  const together = table.rows.slice(-RECENT_ROWS).filter((row) => overlaps(row, table.rows.at(-1)!));
  return Math.sqrt((shared * together.length) / (RECENT_ROWS / 2));
}

/** `error` is the log of the run's time over its estimate. */
export function learnAfterPause(knowledge: Knowledge, row: Row, freshness: number, error: number): void {
  const { afterPause, table, fit, tuning } = knowledge;
  const excess = Math.abs(error) - tuning.error;
  const rate = NEW_BATCH.rate * (1 - freshness) ** 2;
  afterPause.excess += rate * (excess - afterPause.excess);
  afterPause.unknown *= 1 - rate;
  afterPause.worst = Math.max(afterPause.worst, excess);

  // The first run of a batch to end is its shortest. It was no surprise if another lies on the estimate's other side.
  const level = levelOf(fit!, row);
  const { first } = afterPause;
  if (!overlaps(table.rows.at(-1)!, row))
    afterPause.first = { expected: level - error, error, added: rate * Math.max(0, excess) };
  else if (first && (level - first.expected) * first.error < 0) {
    afterPause.excess -= first.added;
    first.added = 0;
  }
}
