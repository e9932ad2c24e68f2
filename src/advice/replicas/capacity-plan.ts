import { clamp, sum } from '../../core/statistics.js';
import type { ArrivalForecast } from '../../forecast/arrivals/arrival-model.js';
import type { Work } from '../backlog.js';
import { countCovering, type Inflow } from './coming-jobs.js';
import type { Fleet } from '../play-backlog.js';

export interface PlanSettings extends Pick<Fleet, 'concurrency' | 'readyIn'> {
  maxReplicas: number;
  /** The soonest that a replica could take jobs if it were left to the next advice. */
  leadSeconds: number;
}

/** The jobs that arrive from `from` on, the last of them at `last`, in seconds from now. */
interface Stretch {
  from: number;
  last: number;
  seconds: number;
  forecast: ArrivalForecast;
}

const MOST_CELLS = 128;
/** The halves of a burst that is split evenly differ by rounding. */
const NEARLY_EQUAL = 0.999;
/** The usual rate of arrivals is that of this many lead times. */
const USUAL_LEADS = 100;
/** Where a job may wait this many lead times, replicas that are started when it arrives are soon enough. */
const LEADS_TO_REACT = 1.25;
/** Then the forecast only saves start-ups: replicas are added for this quantile of the flow, and kept for a higher one. */
const ADDED_WHEN_REACTING = 0.25;
const KEPT_WHEN_REACTING = 0.75;
/** Otherwise a replica is kept for a risk this many times smaller than would add one, so that the pool does not flap. */
const HYSTERESIS = 3;

/**
 * The replicas that coming jobs call for. Advice given now settles the capacity until the lead time is over, so for
 * every stretch up to then, the pool must be able to start the stretch's jobs before the last one has waited too
 * long. This is the delay bound of network calculus, with a quantile of the forecast for the arrival curve.
 */
export class CapacityPlan {
  /** How many jobs are expected within the lead time and the deadline. */
  readonly expectedJobs: number;
  readonly #inflow: Inflow;
  readonly #work: Work;
  readonly #settings: PlanSettings;
  readonly #stretches: Stretch[];
  /** The arrivals just before the lead time ends, and from there to the deadline. */
  readonly #sustained: Stretch[];
  readonly #usualRate: number;
  readonly #canReact: boolean;

  constructor(inflow: Inflow, work: Work, settings: PlanSettings) {
    [this.#inflow, this.#work, this.#settings] = [inflow, work, settings];
    const { meanSeconds, slackSeconds, withinSeconds } = inflow;
    const lead = Math.max(settings.leadSeconds, meanSeconds / 2);
    this.#stretches = busiestStretches(inflow, lead);
    const from = Math.max(0, lead - Math.max(meanSeconds, slackSeconds, inflow.stepSeconds));
    this.#sustained = [lead, lead + withinSeconds].map((last) => ({
      from,
      last,
      seconds: last - from,
      forecast: inflow.between(from, last),
    }));
    this.#usualRate = inflow.between(-USUAL_LEADS * lead, 0).mean / (USUAL_LEADS * lead);
    this.#canReact = slackSeconds >= LEADS_TO_REACT * settings.leadSeconds;
    this.expectedJobs = inflow.between(0, lead + withinSeconds).mean;
  }

  /** The fewest replicas to have now. */
  needed(confidence: number): number {
    if (!this.#canReact) return this.#ahead(confidence);
    return Math.max(this.#forDeadlines(0.5, false), this.#keptBusy(ADDED_WHEN_REACTING, Infinity));
  }

  /** Any replicas beyond these are likely to idle for longer than it takes to start them again. */
  worthKeeping(confidence: number): number {
    if (!this.#canReact) return this.#ahead(1 - (1 - confidence) / HYSTERESIS);
    return Math.max(
      this.#forDeadlines(0.5, false),
      this.#keptBusy(KEPT_WHEN_REACTING, this.#settings.leadSeconds),
    );
  }

  /**
   * A pool that only just keeps each deadline lets the queue grow to the brink. Replicas that will be busy anyway
   * cost nothing extra, so it keeps up with the flow, at half the margin, and works the queue off.
   */
  #ahead(q: number): number {
    const drainSeconds = this.#settings.leadSeconds + this.#inflow.withinSeconds;
    return Math.max(this.#forDeadlines(q, true), this.#keptBusy((0.5 + q) / 2, drainSeconds));
  }

  /**
   * A burst that comes at random is rare in time, so a quantile leaves it out, and yet it may hold most of the jobs.
   * `forBursts` also covers the share `q` of the jobs.
   */
  #forDeadlines(q: number, forBursts: boolean): number {
    const { meanSeconds, slackSeconds, withinSeconds } = this.#inflow;
    const { running, workSeconds, rateLimit } = this.#work;
    const { maxReplicas } = this.#settings;

    let most = 0;
    for (const stretch of this.#stretches) {
      const { forecast, seconds } = stretch;
      const allowed = (1 - q) * Math.max(forecast.mean, this.#usualRate * seconds);
      const servable = maxReplicas * this.#jobsIn(stretch.last + slackSeconds - stretch.from);
      const count = Math.max(
        forecast.quantile(q),
        forBursts ? countCovering(forecast, allowed, servable) : 0,
      );
      if (count < 0.5) continue;
      const ahead = stretch.from === 0 ? workSeconds / meanSeconds : 0;
      const passed =
        (rateLimit?.jobs ?? 0) + running.length + this.#startsPerSecond * (seconds + withinSeconds);
      most = Math.max(most, this.#fewestToStart(Math.min(count + ahead, passed), stretch));
    }
    return most;
  }

  /** The replicas that the quantile `q` of the flow keeps busy, with the queue spread over `drainSeconds`. */
  #keptBusy(q: number, drainSeconds: number): number {
    const { meanSeconds } = this.#inflow;
    const { running, workSeconds } = this.#work;
    const rate = Math.min(...this.#sustained.map(({ forecast, seconds }) => forecast.quantile(q) / seconds));
    const queuedSeconds = workSeconds - sum(running.map((curve) => curve.mean));
    const busySlots = rate * meanSeconds + queuedSeconds / drainSeconds;
    return Math.round(Math.min(busySlots, this.#startsPerSecond * meanSeconds) / this.#settings.concurrency);
  }

  get #startsPerSecond(): number {
    const { rateLimit } = this.#work;
    return rateLimit ? rateLimit.jobs / rateLimit.seconds : Infinity;
  }

  /** How many jobs a replica starts: one a slot at once, and another after each run, less half of one for rounding. */
  #jobsIn(seconds: number): number {
    return this.#settings.concurrency * Math.max(1, seconds / this.#inflow.meanSeconds + 0.5);
  }

  /** Replicas that would be ready too late for the stretch are not counted. */
  #fewestToStart(jobs: number, { from, last }: Stretch): number {
    const { slackSeconds } = this.#inflow;
    const settings = this.#settings;
    // It could take any number of late replicas to make up for lost time, so it asks for no more than would have done.
    const most = Math.min(settings.maxReplicas, jobs / this.#jobsIn(last + slackSeconds - from));
    let replicas = 0;
    for (let left = jobs; left > 0 && replicas < most; replicas++) {
      const seconds = last + slackSeconds - Math.max(from, settings.readyIn(replicas));
      if (seconds < 0) break;
      left -= this.#jobsIn(seconds);
    }
    return replicas;
  }
}

/** For lengths that double, the first stretch within `lead` seconds, the last, and the one with most arrivals. */
function busiestStretches(inflow: Inflow, lead: number): Stretch[] {
  const { meanSeconds, slackSeconds, stepSeconds } = inflow;
  const finest = Math.max(meanSeconds, slackSeconds / 4);
  const cells = clamp(Math.round(lead / finest), 1, MOST_CELLS);
  const cell = lead / cells;
  const totals = [0];
  for (let index = 0; index < cells; index++)
    totals.push(totals[index]! + inflow.between(index * cell, (index + 1) * cell).mean);

  const stretches: Stretch[] = [];
  for (let doubled = 1; doubled < 2 * cells; doubled *= 2) {
    const length = Math.min(doubled, cells);
    const meanFrom = (start: number): number => totals[start + length]! - totals[start]!;
    let busiest = cells - length;
    for (let start = busiest - 1; start >= 0; start--)
      if (meanFrom(start) > meanFrom(busiest)) busiest = start;
    // It may begin before now: a burst that is due in the present step may still come whole.
    const centred = length === 1 ? busiest + offsetOfPeak(inflow, busiest * cell, cell) : busiest;
    for (const start of new Set([0, busiest, centred, cells - length])) {
      const [from, to] = [start * cell, (start + length) * cell];
      // The forecast cannot tell whether a cell's jobs come all at once, so they are taken to, where that is plausible.
      const last = to - (cell <= Math.max(slackSeconds, meanSeconds) && stepSeconds <= 2 * cell ? cell : 0);
      stretches.push({ from, last, seconds: to - from, forecast: inflow.between(from, to) });
    }
  }
  return stretches;
}

/** A burst that straddles two cells looks like two smaller ones. This is how far, in cells, it lies from the one at `from`. */
function offsetOfPeak(inflow: Inflow, from: number, cell: number): number {
  const meanAt = (offset: number): number =>
    inflow.between(from + offset * cell, from + (offset + 1) * cell).mean;
  const [before, own, after] = [meanAt(-1), meanAt(0), meanAt(1)];
  const [higher, lower] = [Math.max(before, after), Math.min(before, after)];
  if (own < NEARLY_EQUAL * higher || own <= lower) return 0;
  return (after - before) / (own + higher - 2 * lower);
}
