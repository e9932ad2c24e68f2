// How many replicas a backlog and the jobs to come call for. That depends on whether a job can wait for one to start.
import { clamp } from '../../core/statistics.js';
import type { ArrivalForecast } from '../../forecast/arrivals/arrival-model.js';
import type { ComingJobs } from './coming-jobs.js';
import type { FluidQueue } from './fluid-queue.js';

export interface Plan {
  /** The fewest replicas to have now. */
  needed: number;
  /** Any beyond these are likely to idle for longer than it takes to start them again. Absent without a forecast. */
  worthKeeping?: number;
  /** How many jobs are expected within the lead time and the deadline. */
  comingJobs?: number;
}

/** The jobs that arrive in a period, in seconds from now. */
type Between = (from: number, to: number) => ArrivalForecast;

/** A history of fewer lead times than this cannot tell a burst from a steady flow. */
const FEWEST_LEADS = 3;
/** The usual rate of arrivals is that of this many lead times. */
const USUAL_LEADS = 100;
/** Where a job may wait this share of the lead time, nearly all that arrive can wait for a replica to start. */
const LEADS_TO_REACT = 0.8;
/**
 * Then a replica too many costs more than one too few, since a busy pool is slow to shrink without cutting jobs. So
 * the forecast counts at low quantiles: to add to the queue, to start replicas with no queue, and to keep idle ones.
 */
const QUANTILES = { queued: 0.25, started: 0.05, kept: 0.3 };
/** The share of its slack that a coming job is planned to wait. The rest is for a flow above the forecast. */
const PLANNED_WAIT = 0.6;
/** A queued job that is nearly late may wait for a start-up, and for this share of what that leaves of a run and the slack. */
const GRACE = 2 / 3;
/** Without time to react, a replica is kept for a risk this many times smaller than would add one. */
const HYSTERESIS = 3;
const MOST_CELLS = 128;

export function planFor(queue: FluidQueue, arrivals: ComingJobs['arrivals'], time: number): Plan {
  const { confidence, leadSeconds, startupSeconds, concurrency } = queue.settings;
  const { meanSeconds, slackSeconds, withinSeconds } = queue.usual;
  const canReact = queue.usual.usualSlackSeconds >= LEADS_TO_REACT * leadSeconds;
  const leftSeconds = Math.max(0, meanSeconds + slackSeconds - startupSeconds);
  const graceSeconds = startupSeconds + (canReact ? GRACE * leftSeconds : slackSeconds);
  const forBacklog = queue.forDeadlines(graceSeconds);
  if (arrivals.observedSeconds < FEWEST_LEADS * leadSeconds || !arrivals.predict({ from: time, seconds: 0 }))
    return { needed: forBacklog };

  const between: Between = (from, to) => arrivals.predict({ from: time + 1000 * from, seconds: to - from })!;
  const lead = Math.max(leadSeconds, meanSeconds / 2);
  const comingJobs = between(0, lead + withinSeconds).mean;
  // A flow is sustained if it shows both just before the lead time ends, and from there to the deadline.
  const from = Math.max(0, lead - Math.max(meanSeconds, slackSeconds, arrivals.stepSeconds));
  const periods = [lead, lead + withinSeconds].map((to) => ({ jobs: between(from, to), seconds: to - from }));
  const sustained = (q: number): number =>
    Math.min(...periods.map(({ jobs, seconds }) => jobs.quantile(q) / seconds));

  if (canReact) {
    const count = between(0, leadSeconds).quantile(QUANTILES.queued);
    const by = Math.max(graceSeconds, leadSeconds + PLANNED_WAIT * slackSeconds);
    const forQueued = count < 0.5 ? 0 : queue.replicasFor(queue.workBefore(by) + count * meanSeconds, 0, by);
    const forFlow = Math.max(forQueued, queue.keptBusy(sustained(QUANTILES.started), Infinity));
    const kept = queue.keptBusy(sustained(QUANTILES.kept), leadSeconds || arrivals.stepSeconds);
    const worthKeeping = Math.ceil(Math.max(queue.work.jobs / concurrency, kept));
    return { needed: Math.max(forBacklog, Math.round(forFlow)), worthKeeping, comingJobs };
  }

  // Advice given now settles the capacity until the lead time is over, so for every stretch up to then, the pool must
  // be able to start the stretch's jobs before the last one has waited too long. This is the delay bound of network
  // calculus, with the quantile `q` of the forecast for the arrival curve.
  const cells = clamp(Math.round(lead / Math.max(meanSeconds, slackSeconds / 4)), 1, MOST_CELLS);
  const cell = lead / cells;
  // The forecast cannot tell whether a cell's jobs come all at once, so they are taken to, where that is plausible.
  const isAtOnce = cell <= Math.max(slackSeconds, meanSeconds) && arrivals.stepSeconds <= 2 * cell;
  const stretches = busiestStretches(between, cells, cell);
  const usualRate = between(-USUAL_LEADS * lead, 0).mean / (USUAL_LEADS * lead);
  function ahead(q: number): number {
    const forStretches = stretches.map(({ from, to, jobs }) => {
      const by = to - (isAtOnce ? cell : 0) + slackSeconds;
      const allowed = (1 - q) * Math.max(jobs.mean, usualRate * (to - from));
      const count = Math.max(jobs.quantile(q), countCovering(jobs, allowed, queue.mostStarted(by - from)));
      return count < 0.5 ? 0 : queue.forArrivals(count, from, by);
    });
    // A pool that only just keeps each deadline lets the queue grow to the brink. Replicas that will be busy anyway
    // cost nothing extra, so it keeps up with the flow, at half the margin, and works the queue off.
    const forFlow = queue.keptBusy(sustained((0.5 + q) / 2), leadSeconds + withinSeconds);
    return Math.max(Math.round(forFlow), ...forStretches);
  }
  // Replicas that are there already may be in time for jobs that new ones would come too late for.
  const worthKeeping = Math.max(ahead(1 - (1 - confidence) / HYSTERESIS), queue.forDeadlines(0));
  return { needed: Math.max(forBacklog, ahead(confidence)), worthKeeping, comingJobs };
}

interface Stretch {
  from: number;
  to: number;
  jobs: ArrivalForecast;
}

/** For lengths that double, the first stretch within the cells, the last, and the one with most arrivals. */
function busiestStretches(between: Between, cells: number, cell: number): Stretch[] {
  const meanIn = (place: number): number => between(place * cell, (place + 1) * cell).mean;
  const totals = [0];
  for (let place = 0; place < cells; place++) totals.push(totals[place]! + meanIn(place));

  const stretches: Stretch[] = [];
  for (let doubled = 1; doubled < 2 * cells; doubled *= 2) {
    const length = Math.min(doubled, cells);
    const means = totals.slice(length).map((total, start) => total - totals[start]!);
    const busiest = means.lastIndexOf(Math.max(...means));
    // It may begin before now: a burst that is due in the present step may still come whole.
    const offset = length === 1 ? offsetOfPeak(meanIn(busiest - 1), means[busiest]!, meanIn(busiest + 1)) : 0;
    for (const start of new Set([0, busiest, busiest + offset, cells - length])) {
      const from = start * cell;
      const to = (start + length) * cell;
      stretches.push({ from, to, jobs: between(from, to) });
    }
  }
  return stretches;
}

/** The halves of a burst that is split evenly differ by rounding. */
const NEARLY_EQUAL = 0.999;

/** A burst that straddles two cells looks like two smaller ones. This is how far, in cells, it lies from the middle one. */
function offsetOfPeak(before: number, own: number, after: number): number {
  const higher = Math.max(before, after);
  const lower = Math.min(before, after);
  return own < NEARLY_EQUAL * higher || own <= lower ? 0 : (after - before) / (own + higher - 2 * lower);
}

/** The tail is summed in slices, each with this share of the probability that is left. */
const SLICE = 0.3;
const SLICES = 18;

/**
 * The least count that leaves out no more than `allowed` jobs on average: a bound on the expected shortfall. A burst
 * that comes at random is rare in time, so a quantile leaves it out, and yet it may hold most of the jobs. Those beyond
 * `most` cannot be served in any case, and do not count.
 */
function countCovering(forecast: ArrivalForecast, allowed: number, most: number): number {
  const countAt = (slice: number): number => Math.min(most, forecast.quantile(1 - (1 - SLICE) ** slice));
  let higher = countAt(SLICES);
  for (let slice = SLICES - 1, left = allowed; slice > 0; slice--) {
    const lower = countAt(slice);
    const chance = (1 - SLICE) ** slice * (1 - SLICE / 2);
    if ((higher - lower) * chance > left) return higher - left / chance;
    left -= (higher - lower) * chance;
    higher = lower;
  }
  return 0;
}
