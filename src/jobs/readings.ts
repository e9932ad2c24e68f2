import { checkOneOf, invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import type { Notices } from '../core/notices.js';
import type { Probe } from '../probe/probe.js';
import { checkConditions, checkProbeTimes, type Conditions } from '../core/run.js';
import { clamp } from '../core/statistics.js';
import type { HostReading } from '../store/learning.js';
import { withTimeout } from '../core/time.js';
import type { JobState } from './history/job-state.js';
import type { StoreLink } from '../store/link.js';
import { nextTurn } from './history/histories.js';
import type { ForerunEvent, ForerunOptions } from './types.js';

type Prober = Exclude<ForerunOptions['probe'], boolean | undefined> &
  Partial<Pick<Probe, 'method' | 'glance'>>;

/** A job about to start takes over a reading this recent. */
const SHARED_MS = 5000;
/** Hosts' clocks may differ by this much. What is dated further ahead was taken by a clock that was wrong. */
const CLOCK_SKEW_MS = 5000;
/** Until a probe has been timed on this host. */
const ASSUMED_COST_SECONDS = 0.25;
const LONGEST_OTHER_PROBE_SECONDS = 10;

/** Runs that are all probed, so that the model can tell whether probes help. */
const FIRST_RUNS = 30;
/** The probe budget, as a share of the job's own time. */
const SHARE = 0.02;
/** Probes that remove this much of the error get the whole share. */
const FULL_GAIN = 0.03;
/** Probes that seem useless keep this part of the share, or nobody would notice when they start to help. */
const LEAST_PART = 0.25;

/**
 * Whether the runs since the last probe, with the coming one, have earned another.
 *
 * @param paidAt - The job's seconds in all at a probe whose run has not been stored yet.
 */
export function probeIsDue(
  state: JobState,
  conditions: Conditions,
  costSeconds: number,
  paidAt = 0,
): boolean {
  const { tally, model } = state;
  const expectedSeconds = model.predict(conditions)?.seconds ?? 0;
  const earnedSeconds = tally.seconds - Math.max(tally.secondsWhenProbed, paidAt) + expectedSeconds;
  const part = clamp((model.probeGain ?? FULL_GAIN) / FULL_GAIN, LEAST_PART, 1);
  return tally.runs < FIRST_RUNS || earnedSeconds * SHARE * part >= costSeconds;
}

/** Takes this host's readings, publishes them in the store, and finds those of any host. */
export class Readings {
  readonly enabled: boolean;
  readonly #always: boolean;
  /** A probe is paid for at once, although the store shows it only when its run has ended. */
  readonly #paidAt = new WeakMap<JobState, number>();
  #probe?: Prober;
  #latest?: HostReading;

  constructor(
    private readonly link: StoreLink,
    private readonly notices: Notices<ForerunEvent>,
    private readonly here: { host: string; now: () => number },
    { probe = true, probing = 'budget' }: ForerunOptions,
  ) {
    this.enabled = probe !== false;
    this.#always = checkOneOf('probing', probing, ['budget', 'always']) === 'always';
    if (typeof probe !== 'boolean' && typeof probe?.measure !== 'function')
      throw invalid('probe', 'a Probe or false', probe);
    this.#probe = typeof probe === 'boolean' ? undefined : probe;
  }

  /** Probes now. Writes nothing. */
  async measure(outer?: AbortSignal): Promise<HostReading> {
    const probe = await this.#prober();
    const start = performance.now();
    const reading = await withTimeout(
      // A probe of ours, which has a method, bounds its own time.
      'method' in probe ? undefined : LONGEST_OTHER_PROBE_SECONDS,
      () => new ForerunError('PROBE_FAILED', 'The probe gave no answer'),
      (signal) => probe.measure({ signal }),
      outer,
    );
    const { signals, seconds = (performance.now() - start) / 1000 } = reading;
    const { host, now } = this.here;
    const taken = { host, time: now(), probe: checkProbeTimes('probe', reading), signals, seconds };
    checkConditions(taken);
    this.notices.emit({ type: 'reading', host, reading });
    return taken;
  }

  /** As `measure`, but a broken probe is a warning. */
  async tryMeasure(job: string, signal?: AbortSignal): Promise<HostReading | undefined> {
    try {
      return await this.measure(signal);
    } catch (error) {
      signal?.throwIfAborted();
      this.notices.warn(error, `${job} is predicted without a probe`, 'PROBE_FAILED');
      return undefined;
    }
  }

  /** The published readings from `since` on, of one host or of all. */
  async find(since: number, host?: string, signal?: AbortSignal): Promise<HostReading[]> {
    const readings = await this.link.store.learning.readReadings(since, host, { signal });
    return readings.filter(({ time }) => !this.#inTheFuture(time));
  }

  /** The reading for a run that starts here now: a new one, another job's, or the free signals if the budget is spent. */
  async forRun(
    job: string,
    state: JobState | undefined,
    conditions: Conditions,
    { forced, signal }: { forced: boolean; signal?: AbortSignal },
  ): Promise<Pick<Conditions, 'probe' | 'signals'> | undefined> {
    if (!forced && !this.enabled) return undefined;
    // With no history there is nothing to predict and no budget to go by, but the reading is worth storing.
    if (!forced && !this.#always && state) {
      const last = await this.#lastHere(signal);
      // A reading from before the job's last run ended says less than that run did.
      const { lastEnd } = state.tally;
      if (
        last &&
        last.time > Math.max(this.here.now() - SHARED_MS, this.#inTheFuture(lastEnd) ? 0 : lastEnd + 1)
      )
        return last;
      const costSeconds = Math.min(last?.seconds ?? ASSUMED_COST_SECONDS, LONGEST_OTHER_PROBE_SECONDS);
      if (!probeIsDue(state, conditions, costSeconds, this.#paidAt.get(state)))
        return { signals: (await this.#prober()).glance?.() };
      this.#paidAt.set(state, state.tally.seconds);
    }
    const reading = await this.tryMeasure(job, signal);
    if (reading) this.#latest = reading;
    // Jobs that have shared one probe would otherwise all start at once.
    await nextTurn();
    // Only the last of them publishes it, and none waits for that.
    if (reading && reading === this.#latest)
      void this.link.inBackground(({ learning }, signal) => learning.writeReading(reading, { signal }));
    return reading;
  }

  /** Loaded on first use, to keep `forerun run --no-probe` quick. */
  async #prober(): Promise<Prober> {
    return (this.#probe ??= new (await import('../probe/probe.js')).Probe());
  }

  async #lastHere(outer?: AbortSignal): Promise<HostReading | undefined> {
    if (this.#latest && this.#latest.time > this.here.now()) this.#latest = undefined;
    const since = this.#latest?.time ?? 0;
    const found = this.link.briefly((_, signal) => this.find(since, this.here.host, signal), outer);
    const [published] = await found.catch(() => []);
    const method = (await this.#prober()).method;
    const comparable = method === undefined || method === published?.probe?.method;
    return published && comparable && published.time <= this.here.now() ? published : this.#latest;
  }

  #inTheFuture(time: number): boolean {
    return time > this.here.now() + CLOCK_SKEW_MS;
  }
}
