// The numbers by which runs are compared, and what is believed of each before any run: how much it adds to log time,
// and how much a difference in it makes two runs unalike.
import { checkCount, checkFinite } from '../../core/checks.js';
import { PROBE_KINDS } from '../../core/run.js';
import { fields, list, nullable } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { SWINGS } from '../prediction.js';
import { effectOfSize } from '../size-effect.js';
import { coresInput, OWN_SIGNALS, readingInput, SPEED_FIT, usualTimes } from './readings.js';
import type { Query, Row, Table } from './table.js';
import { kindEffect, WORK_FIT } from './work.js';

/** What is fitted to the whole table now and then. */
export const FIT = fields({
  work: WORK_FIT,
  speed: SPEED_FIT,
  /** The slopes as they were then. */
  slopes: list(checkFinite),
  /** The median level of the recent runs, and the bounds of all but the odd one. */
  level: checkFinite,
  least: checkFinite,
  most: checkFinite,
  /** For a run of the usual size and kind. */
  swings: nullable(SWINGS),
  /** The median log limit, and the log of the usual pause between runs. */
  logLimit: checkFinite,
  logPause: checkFinite,
  /** The share of the recent runs that started before the one learnt before them had ended. */
  overlapShare: checkFinite,
  /** How many runs had been learnt. */
  learnt: checkCount,
});
export type Fit = ReturnType<typeof FIT>;

/** Places among the inputs, which `BELIEFS` lists in full. */
export const SIZE = 0;
export const KIND = 1;
export const CORES = 2;
export const LAST_RUN = 4;
export const PAUSE = 7;
export const FIRST_READING = 10;
export const FIRST_SIGNAL_INPUT = FIRST_READING + PROBE_KINDS.length;

/** What is believed of an input: its slope in log time, the variance of that, and its weight in the distance. */
interface Belief {
  slope: number;
  variance: number;
  distance: number;
}

const BELIEFS: Belief[] = [
  /* SIZE */ { slope: 1, variance: 0, distance: 1 },
  /* KIND */ { slope: 1, variance: 0.01, distance: 0.5 },
  /* CORES */ { slope: 1, variance: 0.03, distance: 2 },
  /* the limit */ { slope: 0, variance: 0.1, distance: 1.5 },
  /* LAST_RUN */ { slope: 0, variance: 0.012, distance: 0.9 },
  /* the last three runs */ { slope: 0, variance: 0.012, distance: 0.5 },
  /* the last run's readings */ { slope: 0, variance: 0.012, distance: 0 },
  /* PAUSE */ { slope: 0, variance: 0.001, distance: 3 },
  /* whether it has a size */ { slope: 0, variance: 0, distance: 1.5 },
  /* whether it has a probe */ { slope: 0, variance: 0, distance: 1.5 },
  // The time that a job is awake starts in proportion to the CPU probe. What memory and disk add to that is learnt.
  { slope: 1, variance: 0.04, distance: 2 },
  { slope: 0, variance: 0.1, distance: 1.3 },
  { slope: 0, variance: 0.03, distance: 1.3 },
];
/** Small differences between probe times are mostly noise, so each probe has a second slope, for those alone. */
const NEAR_BELIEFS = [
  // Within its noise, the CPU probe starts with a quarter of its slope.
  { slope: -0.75, variance: 0.25 },
  { slope: 0, variance: 0.125 },
  { slope: 0, variance: 0.05 },
];
export const NEAR_SLOPES = NEAR_BELIEFS.length;
const OWN_SIGNAL: Belief = { slope: 0, variance: 0.05, distance: 1.6 };
const USER_SIGNAL: Belief = { slope: 0, variance: 0.1, distance: 1 };

export function beliefOf({ signals }: Table, input: number): Belief {
  if (input < BELIEFS.length) return BELIEFS[input]!;
  return OWN_SIGNALS.has(signals[input - FIRST_SIGNAL_INPUT]!.name) ? OWN_SIGNAL : USER_SIGNAL;
}

/** The slopes are the second ones of the probes, and then one for each input. */
export function slopePrior(table: Table, slope: number): Omit<Belief, 'distance'> {
  return NEAR_BELIEFS[slope] ?? beliefOf(table, slope - NEAR_SLOPES);
}

/** Below this freshness the last runs say nothing. One that lay further from the level counts as this far. */
const STALE = 0.15;
const FURTHEST_PRECEDENT = 0.9;
/** Pauses vary far more than run times do, so their log is scaled down. */
const PAUSE_UNIT = 0.4;

/** What the runs just before a run say of it. */
export interface Precedent {
  /** The level of the last run on its host, the median of the last three, and what the last one's readings added. */
  last: number;
  lastThree: number;
  lastReadings: number;
  /** The log of the pause since the job's last run, against the usual one. */
  logPause: number;
  /** From 1 for a run that follows straight on, to 0 for one that has nothing to do with those before. */
  freshness: number;
  /** The places of two outliers in a row, which may be the start of a change. */
  suspected: number[];
}

/** The part of a difference between two probe times that the second slope applies to. It fades beyond this width. */
export function nearPart(difference: number, width: number): number {
  return difference / (1 + (difference * difference) / (width * width));
}

/** What one reading, as an input, adds to a run's log time against the usual one. */
export function effectOfReading({ slopes, speed }: Fit, place: number, input: number): number {
  const near = place < NEAR_SLOPES ? slopes[place]! * nearPart(input, speed.noise[place]!) : 0;
  return slopes[NEAR_SLOPES + FIRST_READING + place]! * input + near || 0;
}

/** A run's log time at the usual size, of the usual kind, and with the usual values of the user's signals. */
export function levelOf(fit: Fit, row: Row): number {
  const { work, speed } = fit;
  let level = row.logSeconds - effectOfSize(work.size, row.size) - kindEffect(work, row);
  for (let index = 0; index < speed.signals.length; index++) {
    const place = PROBE_KINDS.length + index;
    if (!speed.signals[index]!.isOwn) level -= effectOfReading(fit, place, readingInput(speed, row, place));
  }
  return level;
}

/** Each input is 0 for the usual run, and NaN where it is unknown. */
export function inputsOf(table: Table, fit: Fit, query: Query, precedent: Precedent): number[] {
  const { work, speed } = fit;
  const { last, lastThree, lastReadings, logPause, freshness } = precedent;
  const isProbed = usualTimes(speed, query) !== undefined;
  const recent = (log: number): number =>
    freshness < STALE ? NaN : freshness * clamp(log, -FURTHEST_PRECEDENT, FURTHEST_PRECEDENT);
  const inputs = [
    query.size === undefined || !work.size ? NaN : effectOfSize(work.size, query.size),
    work.terms.length === 0 ? NaN : kindEffect(work, query),
    coresInput(table, speed, query),
    query.logLimit === undefined ? NaN : query.logLimit - fit.logLimit,
    recent(last - fit.level),
    recent(lastThree - fit.level),
    isProbed ? recent(lastReadings) : NaN,
    query.time === undefined ? NaN : PAUSE_UNIT * logPause,
    query.size === undefined ? NaN : 1,
    isProbed ? 1 : NaN,
  ];
  for (let place = 0; place < PROBE_KINDS.length + table.signals.length; place++)
    inputs.push(readingInput(speed, query, place));
  return inputs;
}
