import { checkNonNegative, checkPositive, checkSignal, checkTime, invalid } from '../../core/checks.js';
import { codeOf, ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { checkOptions } from '../../core/options.js';
import type { Sample } from '../../core/sample.js';
import { sleep } from '../../core/time.js';
import { checkQueries, type PrometheusOptions, RangeQuery, type UsageQueries } from './range-query.js';

/** Which samples to read. They fall on multiples of the step, so that reading again gives the same ones. */
export interface HistoryOptions {
  /** In epoch milliseconds. */
  since: number;
  /** In epoch milliseconds. Default: now. */
  until?: number;
  /** No shorter than the scrape interval, or values repeat and look steadier than they are. */
  stepSeconds: number;
  signal?: AbortSignal;
}

/** How to follow samples as they come. */
export interface LiveOptions {
  /** No shorter than the scrape interval. */
  stepSeconds: number;
  /** Starts with the history from this instant on, which warms a predictor up. Default: the latest step. */
  since?: number;
  /** How long after its time a sample is read, so that the scrape under way is in it. Default 2. */
  lagSeconds?: number;
  /** Aborting ends the loop with the signal's reason. */
  signal?: AbortSignal;
}

/** More is a mistake, such as `since` in seconds, and would go on for hours. */
const MOST_STEPS = 10_000_000;
/** One object of options may serve both the history and what follows it. */
const READ_OPTIONS = ['since', 'until', 'stepSeconds', 'lagSeconds', 'signal'] as const;

/** Reads workloads' use from Prometheus. What it does not know is absent from a sample, never zero. */
export class PrometheusSource {
  readonly #range: RangeQuery;
  readonly #notices: Notices;

  constructor(options: PrometheusOptions) {
    checkOptions('PrometheusSource', options, [
      'url',
      'token',
      'headers',
      'agent',
      'timeoutSeconds',
      'onWarning',
    ]);
    this.#notices = new Notices(options.onWarning);
    this.#range = new RangeQuery(options, (warning) =>
      this.#notices.warn(warning, 'samples may be incomplete', 'REMOTE_FAILED'),
    );
  }

  /** One workload's samples, oldest first. */
  async history(queries: UsageQueries, options: HistoryOptions): Promise<Sample[]> {
    const histories = await this.historyByWorkload(queries, options);
    if (histories.size > 1) throw severalWorkloads(...histories.keys());
    return [...histories.values()][0] ?? [];
  }

  /** The samples of every workload that the queries find. */
  async historyByWorkload(queries: UsageQueries, options: HistoryOptions): Promise<Map<string, Sample[]>> {
    checkQueries(queries);
    const { since, until = Date.now(), stepSeconds, signal } = checkOptions('history', options, READ_OPTIONS);
    const stepMs = stepMsOf(stepSeconds);
    if (checkTime('until', until) < checkTime('since', since))
      throw invalid('until', 'no earlier than since', until);
    const steps = {
      first: firstStep(since, until, stepMs),
      last: Math.floor(until / stepMs) * stepMs,
      stepMs,
    };
    return this.#range.read(queries, steps, checkSignal(signal));
  }

  /** One workload's samples as they come, for `Monitor.watch`. */
  async *live(queries: UsageQueries, options: LiveOptions): AsyncIterable<Sample> {
    let only: string | undefined;
    for await (const { workload, sample } of this.liveByWorkload(queries, options)) {
      if (workload !== (only ??= workload)) throw severalWorkloads(only, workload);
      yield sample;
    }
  }

  /** Every workload's samples as they come. An outage is a warning, and the steps it covered are read after it. */
  async *liveByWorkload(
    queries: UsageQueries,
    options: LiveOptions,
  ): AsyncIterable<{ workload: string; sample: Sample }> {
    checkQueries(queries);
    const { stepSeconds, since, lagSeconds = 2, signal } = checkOptions('live', options, READ_OPTIONS);
    const stepMs = stepMsOf(stepSeconds);
    checkSignal(signal);
    const lagMs = 1000 * checkNonNegative('lagSeconds', lagSeconds);
    const latest = (): number => Math.floor((Date.now() - lagMs) / stepMs) * stepMs;
    let first = since === undefined ? latest() : firstStep(checkTime('since', since), Date.now(), stepMs);
    for (;;) {
      const last = latest();
      let found = new Map<string, Sample[]>();
      try {
        found = await this.#range.read(queries, { first, last, stepMs }, signal);
        first = Math.max(first, last + stepMs);
      } catch (error) {
        signal?.throwIfAborted();
        if (codeOf(error) !== 'REMOTE_FAILED' && codeOf(error) !== 'TIMEOUT') throw error;
        this.#notices.warn(error, 'the samples will be read later');
      }
      for (const [workload, samples] of found) {
        for (const sample of samples) {
          signal?.throwIfAborted();
          yield { workload, sample };
        }
      }
      await sleep(Math.max(0, last + stepMs + lagMs - Date.now()) / 1000, signal);
    }
  }
}

function stepMsOf(stepSeconds: number): number {
  return Math.max(1, Math.round(1000 * checkPositive('stepSeconds', stepSeconds)));
}

function firstStep(since: number, until: number, stepMs: number): number {
  if ((until - since) / stepMs > MOST_STEPS)
    throw invalid('since', `in epoch milliseconds, and at most ${MOST_STEPS} steps before the end`, since);
  return Math.ceil(since / stepMs) * stepMs;
}

function severalWorkloads(...[one, other]: string[]): ForerunError {
  const message = `The queries find ${one} and ${other}. Narrow them, or read them by workload`;
  return new ForerunError('INVALID_ARGUMENT', message);
}
