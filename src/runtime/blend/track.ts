import { fields, finite, list, nonNegative, nullable, type Shape, text, where } from '../shape.js';
import { type Readings, READINGS_FIELDS } from './readings.js';

/** A run as the model remembers it. */
export interface Entry extends Readings {
  /** Its end in epoch milliseconds. */
  end: number | null;
  size: number | null;
  /** Log seconds as measured. */
  log: number;
  /** Log seconds as believed: an outlier is replaced until later runs bear it out. */
  believed: number;
  /** `believed` without the effect of size. */
  work: number;
  /** How much of `log` the readings accounted for at the time. */
  effect: number;
}

/** The latest runs of one host, or of all together. */
export interface Track {
  host: string;
  entries: Entry[];
  /** How far each of the latest runs lay from the host's level, while all lie far off on one side. */
  streak: number[];
  /** Running mean of log idle seconds between runs. */
  gap: number | null;
}

export const TRACK_LENGTH = 40;

const ENTRY: Shape<Entry> = fields({
  ...READINGS_FIELDS,
  end: nullable(finite),
  size: nullable(nonNegative),
  log: finite,
  believed: finite,
  work: finite,
  effect: finite,
});

export const TRACK: Shape<Track> = fields({
  host: text,
  entries: where(list(ENTRY), `at most ${TRACK_LENGTH} runs`, ({ length }) => length <= TRACK_LENGTH),
  streak: list(finite),
  gap: nullable(finite),
});

export function newTrack(host: string): Track {
  return { host, entries: [], streak: [], gap: null };
}

function logGap({ entries }: Track, time: number | undefined): number | undefined {
  const end = entries.at(-1)?.end ?? undefined;
  // A second is added because launching takes time, and many logs keep no finer clock.
  return time === undefined || end === undefined ? undefined : Math.log1p(Math.max(0, time - end) / 1000);
}

/** 1 after the usual pause between runs or a shorter one, and towards 0 after a far longer one. */
export function freshness(track: Track, time: number | undefined): number {
  const gap = logGap(track, time);
  return gap === undefined || track.gap === null ? 1 : 1 / (1 + Math.exp(gap - track.gap) / 10);
}

export function extend(track: Track, entry: Entry, time: number | undefined): void {
  const gap = logGap(track, time);
  if (gap !== undefined) track.gap = track.gap === null ? gap : track.gap + 0.1 * (gap - track.gap);
  if (track.entries.push(entry) > TRACK_LENGTH) track.entries.shift();
}
