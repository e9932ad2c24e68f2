import { setImmediate } from 'node:timers/promises';

/** Predicting for this many jobs takes a millisecond or two. */
const CALLERS_PER_ROUND = 4;

let lastRound: Promise<void> = Promise.resolve();
let places = 0;

/**
 * Resolves in a later round of the event loop, for only a few callers in each. A burst of jobs would otherwise
 * hold up the timers and I/O of those that are running, and be measured as part of their time.
 */
export function nextTurn(): Promise<void> {
  if (places === 0) {
    const round: Promise<void> = lastRound.then(async () => {
      await setImmediate();
      if (round === lastRound) places = 0;
    });
    lastRound = round;
    places = CALLERS_PER_ROUND;
  }
  places--;
  return lastRound;
}
