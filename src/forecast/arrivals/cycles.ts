import { distinctPeriods, findPeriods, strongestPeriod } from '../periods.js';
import type { CountHistory } from './count-history.js';

/** How many of the latest steps, and of the latest blocks, are searched for periods. */
const SEARCHED = 4096;

/** The periods, in steps and shortest first, that the history before `end` shows, and a day and a week once it is that long. */
export function periodsOf(history: CountHistory, end: number, daySteps: number): number[] {
  const { blockSteps, first } = history;
  const found = findPeriods(rootCounts(history, end, 1));
  if (blockSteps > 1 && end - first > SEARCHED)
    found.push(blockSteps * strongestPeriod(rootCounts(history, end, blockSteps)));
  const calendar = [daySteps, 7 * daySteps].filter((period) => period >= 2 && period < end - first);
  return distinctPeriods([...calendar, ...found]).sort((one, other) => one - other);
}

/** Square roots, so that one large burst does not hide the rest. NaN where nothing was observed. */
function rootCounts(history: CountHistory, end: number, width: number): Float64Array {
  const length = Math.min(SEARCHED, Math.floor((end - history.first) / width));
  const roots = new Float64Array(Math.max(0, length));
  for (let index = 0, from = end - length * width; index < length; index++, from += width)
    roots[index] = Math.sqrt(history.mean(from, from + width));
  return roots;
}

/** From step `at` on, the daily pattern comes `steps` later, or earlier if negative. */
export interface ClockChange {
  at: number;
  steps: number;
}

/** How far back a change is looked for. */
export const SEARCHED_DAYS = 2;
const FEWEST_HOURS = 3;
/** The shifted pattern must leave less than this share of the error, and save this many hours' worth of the rest. */
const ERROR_LEFT = 0.5;
const HOURS_SAVED = 15;

/**
 * The start or end of daylight saving time: a point after which arrivals match those of a day and a week ago far
 * better when shifted by an hour. It needs no time zone.
 */
export function findClockChange(
  history: CountHistory,
  end: number,
  daySteps: number,
): ClockChange | undefined {
  const hour = daySteps / 24;
  const hours = 24 * SEARCHED_DAYS;
  const rootAt = (step: number): number => Math.sqrt(history.mean(step, step + hour));
  // A Saturday can look like a late Friday, so the week alone decides once there is one.
  const lag = end - history.first > (7 + SEARCHED_DAYS) * daySteps ? 7 * daySteps : daySteps;
  const errorsWith = (shift: number): number[] =>
    Array.from({ length: hours }, (_, index) => {
      const step = end - (hours - index) * hour;
      return Math.abs(rootAt(step) - rootAt(step - lag - shift));
    });

  const unshifted = errorsWith(0);
  let best: ClockChange | undefined;
  let mostSaved = 0;
  for (const steps of [-hour, hour]) {
    const shifted = errorsWith(steps);
    for (let start = 0; start <= hours - FEWEST_HOURS; start++) {
      let [before, after, compared] = [0, 0, 0];
      for (let index = start; index < Math.min(hours, start + lag / hour); index++) {
        if (Number.isNaN(unshifted[index]! + shifted[index]!)) continue;
        before += unshifted[index]!;
        after += shifted[index]!;
        compared++;
      }
      const saved = before - after;
      if (saved <= mostSaved || after > ERROR_LEFT * before || saved * compared < HOURS_SAVED * after)
        continue;
      if (compared < FEWEST_HOURS) continue;
      mostSaved = saved;
      best = { at: end - (hours - start) * hour, steps };
    }
  }
  return best;
}
