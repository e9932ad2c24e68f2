import { checkOneOf, invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import type { Notices } from '../core/notices.js';
import type { Probe } from '../probe/probe.js';
import { checkConditions, checkProbeTimes, type Conditions } from '../core/run.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { HostReading } from '../store/types.js';
import { withTimeout } from '../core/time.js';
import { probeIsDue } from './budget.js';
import type { JobState } from './history/job-state.js';
import type { StoreLink } from './history/store-link.js';
import { nextTurn } from './history/turns.js';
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

/** Takes this host's readings, publishes them in the store, and finds those of any host. */
export class Readings {
  readonly enabled: boolean;
  readonly #always: boolean;
  readonly #host: string;
  readonly #now: () => number;
  readonly #link: StoreLink;
  readonly #notices: Notices<ForerunEvent>;
  /** A probe is paid for at once, although the store shows it only when its run has ended. */
  readonly #paidAt = new WeakMap<JobState, number>();
  #probe?: Prober;
  #publishing?: Promise<void>;
  #latest?: HostReading;

  constructor(
    link: StoreLink,
    notices: Notices<ForerunEvent>,
    { host, now }: { host: string; now: () => number },
    { probe = true, probing = 'budget' }: ForerunOptions,
  ) {
    this.enabled = probe !== false;
    this.#always = checkOneOf('probing', probing, ['budget', 'always']) === 'always';
    if (typeof probe !== 'boolean' && typeof probe?.measure !== 'function')
      throw invalid('probe', 'a Probe or false', probe);
    this.#probe = typeof probe === 'boolean' ? undefined : probe;
    this.#host = host;
    this.#now = now;
    this.#link = link;
    this.#notices = notices;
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
    const taken = {
      host: this.#host,
      time: this.#now(),
      probe: checkProbeTimes('probe', reading),
      signals,
      seconds,
    };
    checkConditions(taken);
    this.#notices.emit({ type: 'reading', host: this.#host, reading });
    return taken;
  }

  /** As `measure`, but a broken probe is a warning. */
  async tryMeasure(job: string, signal?: AbortSignal): Promise<HostReading | undefined> {
    try {
      return await this.measure(signal);
    } catch (error) {
      signal?.throwIfAborted();
      this.#notices.warn(error, `${job} is predicted without a probe`, 'PROBE_FAILED');
      return undefined;
    }
  }

  async publish(store: TupleStore, reading: HostReading, signal?: AbortSignal): Promise<void> {
    await store.learning.writeReading(reading, { signal });
  }

  /** The published readings from `since` on, of one host or of all. */
  async find(store: TupleStore, since: number, host?: string, signal?: AbortSignal): Promise<HostReading[]> {
    const readings = await store.learning.readReadings(since, host, { signal });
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
      if (last && last.time > Math.max(this.#now() - SHARED_MS, this.#inTheFuture(lastEnd) ? 0 : lastEnd + 1))
        return last;
      const secondsWhenProbed = Math.max(state.tally.secondsWhenProbed, this.#paidAt.get(state) ?? 0);
      const expectedSeconds = state.model.predict(conditions)?.seconds ?? 0;
      const costSeconds = Math.min(last?.seconds ?? ASSUMED_COST_SECONDS, LONGEST_OTHER_PROBE_SECONDS);
      const tally = { ...state.tally, secondsWhenProbed };
      if (!probeIsDue({ tally, gain: state.model.probeGain, expectedSeconds, costSeconds }))
        return { signals: (await this.#prober()).glance?.() };
      this.#paidAt.set(state, tally.seconds);
    }
    const reading = await this.tryMeasure(job, signal);
    if (reading) {
      this.#latest = reading;
      this.#publishing ??= this.#publishLatest();
    }
    // Jobs that have shared one probe would otherwise all start at once.
    await nextTurn();
    return reading;
  }

  async close(): Promise<void> {
    await this.#publishing;
  }

  /** Loaded on first use, to keep `forerun run --no-probe` quick. */
  async #prober(): Promise<Prober> {
    return (this.#probe ??= new (await import('../probe/probe.js')).Probe());
  }

  async #lastHere(outer?: AbortSignal): Promise<HostReading | undefined> {
    if (this.#latest && this.#latest.time > this.#now()) this.#latest = undefined;
    const since = this.#latest?.time ?? 0;
    const found = this.#link.briefly((store, signal) => this.find(store, since, this.#host, signal), outer);
    const [published] = await found.catch(() => []);
    const method = (await this.#prober()).method;
    const comparable = method === undefined || method === published?.probe?.method;
    return published && comparable && published.time <= this.#now() ? published : this.#latest;
  }

  /** The job does not wait for this, and trouble with the store shows when its run is stored. */
  async #publishLatest(): Promise<void> {
    for (let published: HostReading | undefined; this.#latest && published !== this.#latest;) {
      const reading = (published = this.#latest);
      await this.#link
        .briefly((store, signal) => this.publish(store, reading, signal))
        .catch(() => undefined);
    }
    this.#publishing = undefined;
  }

  #inTheFuture(time: number): boolean {
    return time > this.#now() + CLOCK_SKEW_MS;
  }
}
