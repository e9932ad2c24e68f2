import { setImmediate } from 'node:timers';

/** In one round of the event loop, callers get their turns for about this long. */
const ROUND_MS = 1;
const MOST_PER_ROUND = 16;

const waiting: (() => void)[] = [];
let scheduled = false;

/**
 * Resolves in a later round of the event loop, for only a few callers in each. A burst of jobs would otherwise
 * hold up the timers and I/O of those that are running, and be measured as part of their time.
 */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    waiting.push(resolve);
    if (!scheduled) scheduleRound();
  });
}

/** Each turn has a callback of its own, so that one caller's work is done before the clock is read for the next. */
function scheduleRound(): void {
  let start: number | undefined;
  let left = Math.min(waiting.length, MOST_PER_ROUND);
  scheduled = left > 0;
  const turn = (): void => {
    if (performance.now() - (start ??= performance.now()) < ROUND_MS) waiting.shift()?.();
    if (--left === 0) scheduleRound();
  };
  for (let count = 0; count < left; count++) setImmediate(turn);
}
