import type { CountHistory } from './count-history.js';
import { BASE, featuresOf, LONGEST, type Seasons } from './features.js';
import type { Example } from './robust-ridge.js';

/** What was known at an origin about a later window. Counts are means per step. */
export interface Situation extends Example {
  /** The highest of the simple forecasts. */
  highest: number;
  /** The mean count of a long time before, or the new level if that has risen. */
  usual: number;
  /** What the cycles so far had in and around the window. */
  nearby: number;
  /** For how many steps the flow has been stopped. */
  stopped: number;
}

const USUAL_STEPS = 2048;
const COMPARED_WINDOWS = 16;
/** The expected size of an error is the sum of these shares of five signs of it. Only their ratios matter. */
const SHARES = { change: 0.5, disagreement: 0.5, poisson: 0.5, noise: 0.2, level: 0.02 };
/** In jobs a window: what a queue that has had none is taken to get, so that a scale is never zero. */
const LEAST_COUNT = 0.1;

/** For the steps from `from` to `to`, judged as a window of `width`. Its `target` is left for the caller. */
export function situationOf(
  seasons: Seasons,
  origin: number,
  from: number,
  to: number,
  width: number,
): Situation {
  const history = seasons.stops.flow;
  const { inputs, nearby } = featuresOf(seasons, origin, from, to);
  const base = inputs[BASE]!;
  const longest = inputs[LONGEST]!;
  // The shortest averages are left out, or one burst would pass for a new level.
  const share = 1 / (inputs.length - BASE);
  let level = 0;
  let highest = 0;
  let disagreement = 0;
  for (let index = BASE; index < inputs.length; index++) level += share * inputs[index]!;
  for (let index = 0; index < inputs.length; index++) {
    if (index >= BASE) disagreement += share * Math.abs(inputs[index]! - level);
    highest = Math.max(highest, inputs[index]!);
    inputs[index]! -= base;
  }
  // With no jobs at all as one more forecast, the fit can lean towards the calm between clumps.
  inputs.push(-base);

  const usual = history.mean(origin - Math.max(USUAL_STEPS, width), origin) || 0;
  const poisson = Math.sqrt((Math.max(level, usual / 4) + LEAST_COUNT / width) / width);
  const noise = history.noise(origin - USUAL_STEPS, origin) / Math.sqrt(width) || 0;
  const scale =
    SHARES.change * typicalChange(history, origin, width, level, poisson) +
    SHARES.disagreement * disagreement +
    SHARES.poisson * poisson +
    SHARES.noise * noise +
    SHARES.level * level;
  return {
    inputs,
    base,
    target: NaN,
    scale,
    highest,
    usual: Math.max(usual, longest),
    nearby,
    stopped: seasons.stops.ageAt(origin),
  };
}

/** The mean change between the latest windows and one imagined change of `prior`, as it would be at `level`. */
function typicalChange(
  history: CountHistory,
  origin: number,
  width: number,
  level: number,
  prior: number,
): number {
  let changes = prior;
  let compared = 1;
  let later = history.mean(origin - width, origin);
  for (let back = 1; back <= COMPARED_WINDOWS; back++) {
    const earlier = history.mean(origin - (back + 1) * width, origin - back * width);
    if (earlier >= 0 && later >= 0) {
      changes += Math.abs(later - earlier);
      compared++;
    }
    later = earlier;
  }
  const lately = history.mean(origin - COMPARED_WINDOWS * width, origin) || 0;
  return (changes / compared) * Math.sqrt(Math.min(2, (level + 1) / (lately + 1)));
}
