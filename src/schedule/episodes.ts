import { checkNonNegative, checkTime } from '../core/checks.js';
import { fields, list, optional, where } from '../core/shapes.js';
import { median } from '../core/statistics.js';
import type { Amounts } from './demand.js';
import type { Settings } from './specs.js';

/** A stretch of time in which demand has stayed near one level. */
const EPISODE = fields({ since: checkTime, level: checkNonNegative });
type Episode = ReturnType<typeof EPISODE>;

/** How the demand for one resource has come and gone. Never changed in place, so it can be shared and saved. */
const EPISODES = fields({
  /** Of the latest value. */
  time: checkTime,
  /** The quiet level first, then each rise that is still going on, on top of the one before. */
  open: where(list(EPISODE), 'at least one episode', ({ length }) => length > 0),
  /** The long-run mean, of values cut at the capacity, and the seconds that it stands for. */
  mean: checkNonNegative,
  meanSeconds: checkNonNegative,
  /** The most that one recent value has added to `mean` × `meanSeconds`. */
  largestPart: checkNonNegative,
  /** The lengths of the latest rises, and of the lulls between them, in seconds. */
  rises: list(checkNonNegative),
  lulls: list(checkNonNegative),
});
type Episodes = ReturnType<typeof EPISODES>;

/** The episodes of each resource whose demand comes and goes. Memory is held, not used in bursts. */
export type Trends = Partial<Record<'cpu' | 'io', Episodes>>;
export const checkTrends = fields<Trends>({ cpu: optional(EPISODES), io: optional(EPISODES) });

/** What counts as large and as long for one resource of one host. */
export interface Scale {
  resource: keyof Trends;
  capacity: number;
  /** A smaller change in demand starts no episode. */
  leastChange: number;
  settings: Settings;
}

/** The least change that starts an episode: a share of one core, or of a host's disk traffic. */
const LEAST_CHANGE = { cpu: 0.05, io: 0.01 };
/** A rise takes demand to more than this many times its level. */
const RISE = 1.5;
/** The long-run mean covers this many lookaheads, and an episode's level this share of one. */
const MEAN_LOOKAHEADS = 10;
const LEVEL_LOOKAHEADS = 0.25;
/** With no history, an episode is expected to go on for this many times its age. */
const REMAINDER_PER_AGE = 1.5;
const MOST_LENGTHS = 24;

/** A resource that the host gives no capacity for plays no part in decisions, and has no scale. */
export function scalesOf(capacities: Amounts, settings: Settings): Scale[] {
  return (['cpu', 'io'] as const).flatMap((resource) => {
    const capacity = capacities[resource];
    if (capacity === undefined) return [];
    const leastChange = LEAST_CHANGE[resource] * (resource === 'cpu' ? Math.min(1, capacity) : capacity);
    return { resource, capacity, leastChange, settings };
  });
}

export function withAmounts(
  trends: Trends,
  time: number,
  amounts: Amounts,
  scales: readonly Scale[],
): Trends {
  const next = { ...trends };
  for (const scale of scales) {
    const value = amounts[scale.resource];
    if (value !== undefined) next[scale.resource] = withValue(trends[scale.resource], time, value, scale);
  }
  return next;
}

/** The episodes with one more value. A value that is not later than the last is ignored. */
function withValue(past: Episodes | undefined, time: number, value: number, scale: Scale): Episodes {
  if (past && time <= past.time) return past;
  const isAbove = (high: number, low: number): boolean => high > RISE * low + scale.leastChange;
  if (!past) {
    const open = [...(isAbove(value, 0) ? [0] : []), value].map((level) => ({ since: time, level }));
    return { time, open, mean: 0, meanSeconds: 0, largestPart: 0, rises: [], lulls: [] };
  }

  const gapSeconds = (time - past.time) / 1000;
  // After a longer silence, nobody knows when an episode ended.
  const seconds = Math.min(gapSeconds, scale.settings.staleSeconds);
  const withLength = (lengths: number[], { since }: Episode): number[] =>
    gapSeconds > seconds
      ? lengths
      : [...lengths.slice(1 - MOST_LENGTHS), (time - since) / 1000 - gapSeconds / 2];
  const open = [...past.open];
  let { rises, lulls } = past;
  while (open.length > 1 && !isAbove(value, open.at(-2)!.level)) rises = withLength(rises, open.pop()!);
  const top = open.at(-1)!;
  if (isAbove(value, top.level)) {
    if (open.length === 1) lulls = withLength(lulls, top);
    open.push({ since: time, level: value });
  } else {
    const since = open.length === 1 && past.open.length > 1 ? time : top.since;
    const memorySeconds = Math.min((time - since) / 1000, LEVEL_LOOKAHEADS * scale.settings.lookaheadSeconds);
    // A clear fall counts at once; anything less is averaged.
    const weight = isAbove(top.level, value) ? 1 : seconds / (memorySeconds + seconds);
    open[open.length - 1] = { since, level: top.level + weight * (value - top.level) };
  }

  const meanSeconds = Math.min(past.meanSeconds, MEAN_LOOKAHEADS * scale.settings.lookaheadSeconds) + seconds;
  const cut = Math.min(value, scale.capacity);
  const mean = past.mean + (seconds / meanSeconds) * (cut - past.mean);
  const faded = (past.largestPart * (meanSeconds - seconds)) / (past.meanSeconds || 1);
  const largestPart = Math.max(cut * seconds, faded);
  return { time, open, mean, meanSeconds, largestPart, rises, lulls };
}

/**
 * The demand that there is evidence for, at each of these seconds after the latest value. A rise lasts as long as
 * earlier ones of its age did. With none to go by, its remainder is in proportion to its age, as that of a process
 * is (Harchol-Balter and Downey, 1997), so a single high value counts for nothing.
 */
export function lastingLevels(episodes: Episodes, aheadSeconds: readonly number[], scale: Scale): number[] {
  const { open, rises } = episodes;
  const ends = open.map(
    (each) => secondsLeft(episodes, each, rises) ?? REMAINDER_PER_AGE * ageOf(episodes, each),
  );
  const usual = usualLevel(episodes, scale);
  return aheadSeconds.map((ahead) => Math.max(usual, levelAt(episodes, ends, ahead)));
}

/** The demand to allow for: the present level, until earlier episodes say that it will end. */
export function expectedLevels(episodes: Episodes, aheadSeconds: readonly number[], scale: Scale): number[] {
  const { open, rises, lulls } = episodes;
  const ends = open.map(
    (each, index) => secondsLeft(episodes, each, index === 0 ? lulls : rises) ?? Infinity,
  );
  const usual = usualLevel(episodes, scale);
  return aheadSeconds.map((ahead) =>
    Math.max(ahead < ends.at(-1)! ? 0 : usual, levelAt(episodes, ends, ahead)),
  );
}

export function ageOf({ time }: Episodes, { since }: Episode): number {
  return (time - since) / 1000;
}

/** The median remainder of the earlier episodes that got as old as this one, with its own age as one more guess. */
function secondsLeft(episodes: Episodes, episode: Episode, lengths: readonly number[]): number | undefined {
  const age = ageOf(episodes, episode);
  const remainders = lengths.filter((length) => length > age).map((length) => length - age);
  return remainders.length > 0 ? median([...remainders, age]) : undefined;
}

/** That of the highest rise that has not ended by then, or else the quiet one. */
function levelAt({ open }: Episodes, ends: readonly number[], ahead: number): number {
  return open.findLast((_, index) => index === 0 || ahead < ends[index]!)!.level;
}

/**
 * The long-run mean without the two values that one short burst can touch. Until a whole lookahead has been seen,
 * the rest of it counts as idle.
 */
function usualLevel({ mean, meanSeconds, largestPart }: Episodes, scale: Scale): number {
  const level =
    (mean * meanSeconds - 2 * largestPart) / Math.max(meanSeconds, scale.settings.lookaheadSeconds);
  return level > scale.leastChange ? level : 0;
}
