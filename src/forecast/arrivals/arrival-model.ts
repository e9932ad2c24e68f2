import {
  checkCount,
  checkFinite,
  checkNonNegative,
  checkObject,
  checkPositive,
  checkProbability,
  checkTime,
  invalid,
} from '../../core/checks.js';
import { readOptions } from '../../core/options.js';
import { fields, list, nullable, optional, restore, where } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { scoreOf } from '../../core/distribution.js';
import { type ClockChange, findClockChange, periodsOf, SEARCHED_DAYS } from './cycles.js';
import { CountHistory, RECENT_STEPS } from './count-history.js';
import type { Seasons } from './features.js';
import { Stops } from './stops.js';
import { fitWindows, type WindowFit } from './window-fit.js';

/** How many jobs will arrive in a period. */
export interface ArrivalForecast {
  /** The expected count. */
  mean: number;
  /** The count that is not exceeded with probability `q`, which lies strictly between 0 and 1. */
  quantile(q: number): number;
}

/** The JSON form of an {@link ArrivalModel}. Its other fields are for `fromJSON` alone. */
export interface ArrivalModelJSON {
  format: 'forerun-arrivals';
  version: 1;
  stepSeconds: number;
}

const DAY_SECONDS = 86_400;
/** Older steps are kept as totals of at least this long. */
const BLOCK_SECONDS = 60;
/** The weights are fitted again once this share of the latest steps, or of their jobs, is new. */
const REFIT_GROWTH = 0.2;
const LATEST_STEPS = 6000;
/** A change of the clocks is looked for every hour, but at most every so many steps. */
const CLOCK_STEPS = 6;
/** A step too early to learn is a mistake. With this many in a row it is the clock that was wrong, and all starts anew. */
const STEPS_TO_BELIEVE = 3;
/** Sums of counts stay exact enough to be subtracted. */
const LARGEST_COUNT = 1e12;
/** The standard deviation of a normal distribution over its mean absolute deviation. */
const DEVIATIONS_PER_SPREAD = 1.25;

export const checkStep = where(
  checkPositive,
  'from 0.001 to 604,800',
  (step) => step >= 0.001 && step <= 7 * DAY_SECONDS,
);
const checkArrivals = where(checkNonNegative, 'at most 1e12', (count) => count <= LARGEST_COUNT);

const STATE = {
  start: optional(checkTime),
  fittedAt: checkCount,
  clockChange: optional(fields({ at: checkFinite, steps: checkFinite })),
  counts: fields({
    first: checkCount,
    blocks: list(nullable(where(checkNonNegative, 'at most 1e18', (total) => total <= 1e18))),
    steps: list(nullable(checkArrivals)),
  }),
};
const checkState = fields(STATE);
const SHAPE = fields({ ...STATE, stepSeconds: checkStep, beforeJump: optional(checkState) });
type State = ReturnType<typeof checkState>;
type Survey = { seasons: Seasons; wholeCounts: boolean; fits: Map<string, WindowFit> };

/**
 * Learns how many jobs arrive in each step, and forecasts any coming period with a range. It finds what repeats by
 * itself, from a few steps to a week. Its memory is bounded: about three weeks, or 40,000 steps if that is longer.
 */
export class ArrivalModel {
  readonly stepSeconds: number;
  readonly #daySteps: number;
  #history: CountHistory;
  /** The time of step 0. */
  #start: number | undefined;
  #clockChange: ClockChange | undefined;
  /** The weights rest on the steps before this one. */
  #fittedAt = 0;
  /** What it knew before a jump of the clock that cost it most of its history, in case the clock comes back. */
  #beforeJump: ArrivalModel | undefined;
  /** How many steps in a row were too early. */
  #refused = 0;
  /** Worked out from the fields above when first needed, so asking for a forecast changes no later one. */
  #fitted: Survey | undefined;

  /** A step should be no longer than the time that a job may wait. */
  constructor(options: { stepSeconds: number }) {
    this.stepSeconds = readOptions('ArrivalModel', options, { stepSeconds: checkStep }).stepSeconds;
    this.#daySteps = DAY_SECONDS / this.stepSeconds;
    this.#history = new CountHistory(Math.ceil(BLOCK_SECONDS / this.stepSeconds));
  }

  /** Restores what {@link ArrivalModel.toJSON} gave. */
  static fromJSON(json: unknown): ArrivalModel {
    const { stepSeconds, beforeJump, ...state } = restore(json, 'forerun-arrivals', 1, SHAPE);
    const model = new ArrivalModel({ stepSeconds });
    model.#load(state);
    if (beforeJump) model.#keepBeforeJump(beforeJump);
    return model;
  }

  /** How much time the counts that it remembers cover, without the gaps. */
  get observedSeconds(): number {
    return this.stepSeconds * this.#history.observed(this.#history.first, this.#history.end);
  }

  /**
   * Learns what arrived in the step that starts at `time`, or nearest to it. Learn quiet steps too, with a count of
   * 0: a step that is left out counts as not observed. Learning one of the last 8,192 steps again replaces its count.
   * If the clock jumps and comes back, what was learnt in between is dropped and the rest is kept.
   */
  learn(arrivals: { time: number; count: number }): void {
    const time = checkTime('time', checkObject('the arrivals', arrivals).time);
    const count = checkArrivals('count', arrivals.count);
    this.#followJump(time);
    const history = this.#history;
    const { end, recentFrom } = history;
    const step = this.#stepAt(time);
    this.#start ??= time;
    history.set(step, count);
    if (
      this.#beforeJump &&
      2 * this.observedSeconds > this.#beforeJump.observedSeconds + 2 * this.stepSeconds
    )
      this.#beforeJump = undefined;

    const isNew = (amount: 'observed' | 'total'): boolean =>
      history[amount](this.#fittedAt, history.end) >
      REFIT_GROWTH * history[amount](history.end - LATEST_STEPS, history.end);
    const due = isNew('observed') || isNew('total');
    if (due) this.#fittedAt = history.end;
    if (due || step < Math.max(this.#fittedAt, end - 1) || history.recentFrom !== recentFrom)
      this.#fitted = undefined;
    this.#fitted?.seasons.stops.follow(count);
    const hour = this.#daySteps / 24;
    const every = Math.max(hour, CLOCK_STEPS);
    if (hour >= 1 && Math.floor(history.end / every) > Math.floor(end / every)) this.#followClock();
  }

  /** The arrivals of the `seconds` that start at `from`, in epoch milliseconds. Undefined until a step is learnt. */
  predict(period: { from: number; seconds: number }): ArrivalForecast | undefined {
    const time = checkTime('from', checkObject('the period', period).from);
    const seconds = checkNonNegative('seconds', period.seconds);
    checkTime('the end of the period', time + 1000 * seconds);
    if (this.#start === undefined) return undefined;
    const history = this.#history;
    const { end, first } = history;
    const start = (time - this.#start) / (1000 * this.stepSeconds);
    const to = start + seconds / this.stepSeconds;
    const from = clamp(end, start, to);
    const rateSoFar = history.mean(start, from);
    const known = (from - start) * (rateSoFar >= 0 ? rateSoFar : history.mean(first, end) || 0);
    const width = to - from;
    const quantileOfPast = (q: number): number => {
      checkProbability('q', q);
      return known;
    };
    if (width <= 0) return { mean: known, quantile: quantileOfPast };

    this.#fitted ??= this.#survey();
    const { seasons, wholeCounts, fits } = this.#fitted;
    // A window too far off or too wide to have enough examples is treated as the largest that has.
    const largest = Math.max(1, history.observed(first, this.#fittedAt) / 6);
    const shape = {
      lead: rung(Math.min(from - end + 1, largest)) - 1,
      width: rung(Math.min(width, largest)),
    };
    const key = `${shape.lead} ${shape.width}`;
    if (!fits.has(key)) fits.set(key, fitWindows(seasons, shape));
    const { centre, scale, errors } = fits.get(key)!({ origin: end, from, to });
    // A surprise is a number of jobs, which a wider window than the fit's spreads over more steps.
    const dilution = Math.min(1, shape.width / width);
    const mean = width * Math.max(0, centre + errors.mean(scale));
    // Within a step arrivals are taken to fall at random, which adds binomial noise to a part of one.
    const deviation = width * scale * errors.spread * DEVIATIONS_PER_SPREAD;
    const added = Math.sqrt(deviation ** 2 + mean * Math.max(0, 1 - width)) - deviation;
    return {
      mean: known + mean,
      quantile(q) {
        const rate = centre + errors.quantile(checkProbability('q', q), scale, dilution);
        const count = known + Math.max(0, width * rate + (width < 1 ? added * scoreOf(q) : 0));
        return wholeCounts ? Math.round(count) : count;
      },
    };
  }

  /** The counts that it remembers, at most a few hundred kilobytes. */
  toJSON(): ArrivalModelJSON {
    const state = { ...this.#state(), ...(this.#beforeJump && { beforeJump: this.#beforeJump.#state() }) };
    return { format: 'forerun-arrivals', version: 1, stepSeconds: this.stepSeconds, ...state };
  }

  #state(): State {
    const clockChange = this.#clockChange && { ...this.#clockChange };
    return { start: this.#start, fittedAt: this.#fittedAt, clockChange, counts: this.#history.toJSON() };
  }

  #load({ start, fittedAt, clockChange, counts }: Partial<State>): void {
    this.#history = new CountHistory(this.#history.blockSteps, counts);
    this.#fittedAt = Math.min(fittedAt ?? 0, this.#history.end);
    this.#start = start;
    this.#clockChange = clockChange;
    this.#fitted = undefined;
  }

  #keepBeforeJump(state: State): void {
    this.#beforeJump = new ArrivalModel({ stepSeconds: this.stepSeconds });
    this.#beforeJump.#load(state);
  }

  #stepAt(time: number): number {
    return Math.round((time - (this.#start ?? time)) / (1000 * this.stepSeconds));
  }

  /** Makes the history end where `time` can follow it, if the clock has jumped or come back. */
  #followJump(time: number): void {
    const away = (model: ArrivalModel): number => Math.abs(model.#stepAt(time) - model.#history.end);
    if (this.#beforeJump && away(this.#beforeJump) < away(this)) {
      this.#load(this.#beforeJump.#state());
      this.#beforeJump = undefined;
    }
    const history = this.#history;
    const step = this.#stepAt(time);
    const { first, recentFrom, end } = history;
    // It falls in a gap that is longer than what came after, so what came after was dated wrongly.
    if (
      step >= first &&
      step + history.blockSteps < end &&
      history.observed(step + history.blockSteps, step + history.blockSteps + 1) === 0 &&
      2 * history.observed(step, end) < end - step
    ) {
      history.truncate(step);
      return this.#load(this.#state());
    }
    this.#refused++;
    if (step < recentFrom && this.#refused < STEPS_TO_BELIEVE)
      throw invalid('time', `no earlier than ${this.#start! + 1000 * this.stepSeconds * recentFrom}`, time);
    this.#refused = 0;
    if (step >= recentFrom && step <= end + RECENT_STEPS) return;
    if (!this.#beforeJump) this.#keepBeforeJump(this.#state());
    if (step < recentFrom) this.#load({});
  }

  #survey(): Survey {
    const history = this.#history;
    const end = this.#fittedAt;
    const periods = periodsOf(history, end, this.#daySteps);
    const stops = new Stops(history, periods);
    const seasons = {
      history,
      stops,
      periods,
      daySteps: this.#daySteps,
      end,
      clockChange: this.#clockChange,
    };
    return { seasons, wholeCounts: history.areWhole(end), fits: new Map() };
  }

  /** A change may be taken back while it is recent. After that it stands until the next one. */
  #followClock(): void {
    const { end } = this.#history;
    const known = this.#clockChange;
    const age = known ? (end - known.at) / this.#daySteps : Infinity;
    const isRecent = age <= SEARCHED_DAYS / 2;
    // For a week after a change, the comparison with a week ago would find it again.
    if (!isRecent && age < 7 + SEARCHED_DAYS) return;
    const found = findClockChange(this.#history, end, this.#daySteps);
    if (isRecent ? found?.steps === known?.steps : !found) return;
    this.#clockChange = found;
    this.#fitted = undefined;
  }
}

/** The nearest of 1, 2, 3, 4, 6, 8, 12, 16 and so on. Windows of about the same shape share their weights. */
function rung(steps: number): number {
  const power = 2 ** Math.floor(Math.log2(Math.max(1, steps)));
  return Math.round((Math.round((2 * Math.max(1, steps)) / power) * power) / 2);
}
