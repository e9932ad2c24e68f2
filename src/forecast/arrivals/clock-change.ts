import type { CountHistory } from './count-history.js';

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
