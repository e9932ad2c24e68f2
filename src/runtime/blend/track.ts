import {
  type Check,
  checkCount,
  checkFinite,
  checkNonNegative,
  checkPositive,
  checkText,
} from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { type Readings, READINGS_FIELDS } from './readings.js';

/** A run as the model remembers it. */
export interface Entry extends Readings {
  /** Its start in epoch milliseconds. */
  time: number | null;
  /** Log of one plus the seconds since the start of the run before. */
  gap: number;
  size: number | null;
  /** Log seconds. */
  log: number;
  /** `log` without the effect of size. */
  work: number;
  /** How much of `log` the readings accounted for at the time. */
  effect: number;
  /** The absolute error of its prediction. */
  miss: number;
}

/** The latest runs of one host, or of all hosts together. */
export interface Track {
  host: string;
  entries: Entry[];
  /** Running mean of the entries' gaps. */
  usualGap: number | null;
  /** Runs since the last step in level. */
  settled: number;
  /** That step, while its level is a new one and no run has gone back; else 0, as under neighbours that come and go. */
  departure: number;
  /** How far each run of a possible step lay from the level, and the view's scatter before the first of them. */
  streak: number[];
  calm: number;
  /** The part of a recent outlier that is not believed, and how many runs have followed that outlier. */
  excess: number;
  excessAge: number;
}

export const TRACK_LENGTH = 128;

const ENTRY: Check<Entry> = fields({
  ...READINGS_FIELDS,
  time: nullable(checkFinite),
  gap: checkNonNegative,
  size: nullable(checkNonNegative),
  log: checkFinite,
  work: checkFinite,
  effect: checkFinite,
  miss: checkNonNegative,
});

export const TRACK: Check<Track> = fields({
  host: checkText,
  entries: where(list(ENTRY), `at most ${TRACK_LENGTH} runs`, ({ length }) => length <= TRACK_LENGTH),
  usualGap: nullable(checkNonNegative),
  settled: checkCount,
  departure: checkFinite,
  streak: list(checkFinite),
  calm: checkPositive,
  excess: checkFinite,
  excessAge: checkCount,
});

export function newTrack(host: string): Track {
  return {
    host,
    entries: [],
    usualGap: null,
    settled: 0,
    departure: 0,
    streak: [],
    calm: 1,
    excess: 0,
    excessAge: 0,
  };
}

/** The gap of a run that starts at `time`; the usual one if either time is unknown. */
export function gapAt({ entries, usualGap }: Track, time: number | undefined): number {
  const last = entries[entries.length - 1]?.time ?? undefined;
  if (time === undefined || last === undefined) return usualGap ?? 0;
  return Math.log1p(Math.abs(time - last) / 1000);
}

/** 1 up to about ten times the usual pause between runs, and towards 0 after a far longer one. */
export function freshness({ usualGap }: Track, gap: number): number {
  return usualGap === null ? 1 : 1 / (1 + Math.exp(gap - usualGap) / 50);
}

export function extend(track: Track, entry: Entry): void {
  const { entries, usualGap } = track;
  if (entry.time !== null && entries.length > 0)
    track.usualGap = usualGap === null ? entry.gap : usualGap + 0.1 * (entry.gap - usualGap);
  if (entries.push(entry) > TRACK_LENGTH) entries.shift();
  track.settled++;
}
