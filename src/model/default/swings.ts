import { clamp } from '../../core/statistics.js';
import { secondsOf } from '../quantile-curve.js';
import type { Swings } from '../prediction.js';
import { runsAtLevel, type RunWindow } from './run-window.js';

/** Fewer crossings of the level than this may be steps or drift, which do not come back. */
const FEWEST_CROSSINGS = 4;
/** In log time. A run further from the level counts as this far, so that no outlier sets the figures. */
const FURTHEST = 2;

/**
 * How a window's runs have swung round their level, if they have. The spread is from the covariance of successive
 * runs, which leaves out the noise that each has alone. `sizeEffect` is the log time that the coming run's size adds.
 */
export function swingsOf(window: RunWindow, sizeEffect: number): Swings | undefined {
  const { pastRuns } = window;
  const count = runsAtLevel(window);
  const first = pastRuns.length - count;
  let level = 0;
  for (let index = first; index < pastRuns.length; index++) level += pastRuns[index]!.work;
  level /= count;

  let total = 0;
  let products = 0;
  let crossings = 0;
  let age = 0;
  let ages = 0;
  let before = 0;
  for (let index = first; index < pastRuns.length; index++) {
    const above = clamp(pastRuns[index]!.work - level, -FURTHEST, FURTHEST);
    total += Math.exp(above);
    products += above * before;
    if (above * before < 0) {
      crossings++;
      age = 0;
    }
    ages += ++age;
    before = above;
  }
  if (crossings < FEWEST_CROSSINGS) return undefined;
  return {
    mean: secondsOf(level + sizeEffect + Math.log(total / count)),
    spread: Math.sqrt(Math.max(0, products / count)),
    runs: ages / count,
  };
}
