import { clamp } from '../../core/statistics.js';
import type { ArrivalForecast } from '../../forecast/arrivals/arrival-model.js';
import type { CheckedBacklog } from '../backlog.js';
import { countCovering, type Inflow } from './coming-jobs.js';
import { FluidQueue, type PlanSettings } from './fluid-queue.js';

/** What a flow of jobs calls for. */
export interface Plan {
  /** The fewest replicas to have now. */
  needed: number;
  /** Absent while too little is known of the arrivals. */
  forecast?: {
    /** Any replicas beyond these are likely to idle for longer than it takes to start them again. */
    worthKeeping: number;
    /** How many jobs are expected within the lead time and the deadline. */
    expectedJobs: number;
  };
}

type Forecast = Required<Inflow>;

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
/** Where a job may wait this share of the lead time, nearly all that arrive can wait for a replica to start. */
const LEADS_TO_REACT = 0.8;
/**
 * Then a replica too many costs more than one too few, since a busy pool is slow to shrink without cutting jobs. So
 * the forecast counts at low quantiles: to add to the queue, to start replicas with no queue, and to keep idle ones.
 */
const QUEUED_QUANTILE = 0.25;
const STARTED_QUANTILE = 0.05;
const KEPT_QUANTILE = 0.3;
/** The share of its slack that a coming job is planned to wait. The rest is for a flow above the forecast. */
const PLANNED_WAIT = 0.6;
/** A queued job that is nearly late may wait for a start-up, and for this share of a run and of the slack. */
const GRACE = 0.5;
/** Without time to react, a replica is kept for a risk this many times smaller than would add one. */
const HYSTERESIS = 3;

/** Plans for the backlog and the jobs to come. How depends on whether a job can wait for a replica to start. */
export function planFor(
  inflow: Inflow & { usualSlackSeconds: number },
  backlog: CheckedBacklog,
  settings: PlanSettings,
): Plan {
  const { confidence, leadSeconds, startupSeconds, concurrency } = settings;
  const { between, meanSeconds, slackSeconds } = inflow;
  const queue = new FluidQueue(backlog, inflow, settings);
  const canReact = inflow.usualSlackSeconds >= LEADS_TO_REACT * leadSeconds;
  const graceSeconds = startupSeconds + (canReact ? GRACE * (meanSeconds + slackSeconds) : slackSeconds);
  const forBacklog = Math.ceil(queue.forDeadlines(graceSeconds));
  if (!between) return { needed: forBacklog };

  const flow = new Flow({ ...inflow, between }, queue, backlog, settings);
  const { expectedJobs } = flow;
  if (!canReact) {
    // Replicas that are there already may be in time for jobs that new ones would come too late for.
    const worthKeeping = Math.max(
      flow.ahead(1 - (1 - confidence) / HYSTERESIS),
      Math.ceil(queue.forDeadlines(0)),
    );
    return { needed: Math.max(forBacklog, flow.ahead(confidence)), forecast: { worthKeeping, expectedJobs } };
  }
  const count = between(0, leadSeconds).quantile(QUEUED_QUANTILE);
  const by = Math.max(graceSeconds, leadSeconds + PLANNED_WAIT * slackSeconds);
  const work = queue.runningSeconds(by) + queue.queuedSeconds + count * meanSeconds;
  const forFlow = Math.max(
    count < 0.5 ? 0 : queue.replicasFor(work, by),
    flow.keptBusy(STARTED_QUANTILE, Infinity),
  );
  const worthKeeping = Math.ceil(
    Math.max(backlog.jobs / concurrency, flow.keptBusy(KEPT_QUANTILE, leadSeconds || inflow.stepSeconds)),
  );
  return { needed: Math.max(forBacklog, Math.round(forFlow)), forecast: { worthKeeping, expectedJobs } };
}

/** The replicas that coming jobs call for. */
class Flow {
  readonly expectedJobs: number;
  readonly #inflow: Forecast;
  readonly #queue: FluidQueue;
  readonly #backlog: CheckedBacklog;
  readonly #settings: PlanSettings;
  readonly #lead: number;
  /** The arrivals just before the lead time ends, and from there to the deadline. */
  readonly #sustained: Pick<Stretch, 'seconds' | 'forecast'>[];
  #stretches: Stretch[] | undefined;

  constructor(inflow: Forecast, queue: FluidQueue, backlog: CheckedBacklog, settings: PlanSettings) {
    [this.#inflow, this.#queue, this.#backlog, this.#settings] = [inflow, queue, backlog, settings];
    const { meanSeconds, slackSeconds, withinSeconds } = inflow;
    const lead = (this.#lead = Math.max(settings.leadSeconds, meanSeconds / 2));
    const from = Math.max(0, lead - Math.max(meanSeconds, slackSeconds, inflow.stepSeconds));
    this.#sustained = [lead, lead + withinSeconds].map((last) => ({
      seconds: last - from,
      forecast: inflow.between(from, last),
    }));
    this.expectedJobs = inflow.between(0, lead + withinSeconds).mean;
  }

  /**
   * A pool that only just keeps each deadline lets the queue grow to the brink. Replicas that will be busy anyway
   * cost nothing extra, so it keeps up with the flow, at half the margin, and works the queue off.
   */
  ahead(q: number): number {
    const seconds = this.#settings.leadSeconds + this.#inflow.withinSeconds;
    return Math.max(this.#forDeadlines(q), Math.round(this.keptBusy((0.5 + q) / 2, seconds)));
  }

  /** The replicas that the quantile `q` of the flow keeps busy, with the queue spread over `seconds`. */
  keptBusy(q: number, seconds: number): number {
    const { meanSeconds } = this.#inflow;
    const rate = Math.min(...this.#sustained.map((part) => part.forecast.quantile(q) / part.seconds));
    const busySlots = rate * meanSeconds + this.#queue.queuedSeconds / seconds;
    return Math.min(busySlots, this.#startsPerSecond * meanSeconds) / this.#settings.concurrency;
  }

  /**
   * Advice given now settles the capacity until the lead time is over, so for every stretch up to then, the pool must
   * be able to start the stretch's jobs before the last one has waited too long. This is the delay bound of network
   * calculus, with the quantile `q` of the forecast for the arrival curve. A burst that comes at random is rare in
   * time, so a quantile leaves it out, and yet it may hold most of the jobs: the share `q` of the jobs is covered too.
   */
  #forDeadlines(q: number): number {
    const { meanSeconds, slackSeconds, withinSeconds, between } = this.#inflow;
    const { running, rateLimit } = this.#backlog;
    const usualRate = between(-USUAL_LEADS * this.#lead, 0).mean / (USUAL_LEADS * this.#lead);

    let most = 0;
    for (const stretch of (this.#stretches ??= busiestStretches(this.#inflow, this.#lead))) {
      const { forecast, seconds, from, last } = stretch;
      const allowed = (1 - q) * Math.max(forecast.mean, usualRate * seconds);
      const servable = this.#settings.maxReplicas * this.#jobsIn(last + slackSeconds - from);
      const count = Math.max(forecast.quantile(q), countCovering(forecast, allowed, servable));
      if (count < 0.5) continue;
      const work =
        from === 0 ? this.#queue.runningSeconds(last + slackSeconds) + this.#queue.queuedSeconds : 0;
      const passed =
        (rateLimit?.jobs ?? 0) + running.length + this.#startsPerSecond * (seconds + withinSeconds);
      most = Math.max(most, this.#fewestToStart(Math.min(count + work / meanSeconds, passed), stretch));
    }
    return most;
  }

  get #startsPerSecond(): number {
    const { rateLimit } = this.#backlog;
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
function busiestStretches(inflow: Forecast, lead: number): Stretch[] {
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
function offsetOfPeak(inflow: Forecast, from: number, cell: number): number {
  const meanAt = (offset: number): number =>
    inflow.between(from + offset * cell, from + (offset + 1) * cell).mean;
  const [before, own, after] = [meanAt(-1), meanAt(0), meanAt(1)];
  const [higher, lower] = [Math.max(before, after), Math.min(before, after)];
  if (own < NEARLY_EQUAL * higher || own <= lower) return 0;
  return (after - before) / (own + higher - 2 * lower);
}
