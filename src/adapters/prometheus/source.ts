import type { Agent } from 'node:http';
import {
  checkFunction,
  checkList,
  checkName,
  checkNonNegative,
  checkPositive,
  checkSignal,
  checkText,
  checkTime,
  invalid,
} from '../../core/checks.js';
import { codeOf, ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { checkOptions, orDefault, readOptions } from '../../core/options.js';
import { type Sample, SAMPLE_FIELDS } from '../../core/sample.js';
import { fields, fullRecord, list, optional, record, where } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { sleep } from '../../core/time.js';
import { pointsOf, withoutCopies } from '../../files/sources/prometheus.js';
import { checkAgent, checkBaseUrl, checkSecret, Service } from '../http/client.js';
import { items } from '../http/foreign-json.js';

/** Settings of a {@link PrometheusSource}. */
export interface PrometheusOptions {
  /** The server's address, up to but without `/api/v1`. A user and password in it are sent as basic authentication. */
  url: string;
  /** A bearer token. */
  token?: string;
  /** Further headers, such as `X-Scope-OrgID`. */
  headers?: Record<string, string>;
  /** For a private certificate authority or a proxy. */
  agent?: Agent;
  /** For each request. Default 30. */
  timeoutSeconds?: number;
  /** Hears of partial results and of outages during live sampling. By default they go to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

/** PromQL for the fields of a sample, in its units. Each query gives one series for each workload. */
export interface UsageQueries {
  cpu?: string;
  io?: string;
  memory?: string;
  waiting?: string;
  /** The labels whose values, joined by `/`, name a series' workload. Not needed for a single workload. */
  workloadLabels?: readonly string[];
}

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

/** How to follow samples as they come. Aborting ends the loop with the signal's reason. */
export interface LiveOptions extends Pick<HistoryOptions, 'stepSeconds' | 'signal'> {
  /** Starts with the history from this instant on, which warms a predictor up. Default: the latest step. */
  since?: number;
  /** How long after its time a sample is read, so that the scrape under way is in it. Default 2. */
  lagSeconds?: number;
}

type LabelledSeries = Parameters<typeof withoutCopies>[0][number];
type Field = (typeof SAMPLE_FIELDS)[number];

/** More is a mistake, such as `since` in seconds, and would go on for hours. */
const MOST_STEPS = 10_000_000;
/** One object of options may serve both the history and what follows it. */
const READ_OPTIONS = ['since', 'until', 'stepSeconds', 'lagSeconds', 'signal'] as const;
/** Prometheus refuses over 11,000 points a series, and limits the points of all series together as well. */
const PAGE_POINTS = 2000;
/** A proxy's timeout, throttling, and a query that the server cancelled: none is the fault of the query. */
const WORTH_REPEATING = [408, 429, 499];
const NO_CPU =
  'The cpu query found nothing where others found workloads. A rate needs two scrapes in its window';

const SERIES = fields({
  metric: record(checkText),
  // Not checked point by point, which would take longer than the query.
  values: orDefault((name, value) => checkList(name, value as [seconds: number, value: string][]), []),
});
const MATRIX = fields({ warnings: optional(items(checkText)), data: fields({ result: items(SERIES) }) });

/** Reads workloads' use from Prometheus. What it does not know is absent from a sample, never zero. */
export class PrometheusSource {
  readonly #service: Service;
  readonly #notices: Notices;

  constructor(options: PrometheusOptions) {
    const given = readOptions('PrometheusSource', options, {
      url: checkBaseUrl,
      token: optional(checkSecret),
      headers: optional(fullRecord(checkSecret)),
      agent: optional(checkAgent),
      timeoutSeconds: orDefault(checkPositive, 30),
      onWarning: optional(checkFunction),
    });
    const headers = { ...given.headers, ...(given.token && { authorization: `Bearer ${given.token}` }) };
    const { url, timeoutSeconds, agent } = given;
    this.#service = new Service('Prometheus', url, timeoutSeconds, () => ({ agent, headers }));
    this.#notices = new Notices(given.onWarning);
  }

  /** One workload's samples, oldest first. */
  async history(queries: UsageQueries, options: HistoryOptions): Promise<Sample[]> {
    const histories = await this.historyByWorkload(queries, options);
    if (histories.size > 1) throw severalWorkloads(...histories.keys());
    return [...histories.values()][0] ?? [];
  }

  /** The samples of every workload that the queries find. */
  async historyByWorkload(queries: UsageQueries, options: HistoryOptions): Promise<Map<string, Sample[]>> {
    const asked = readQueries(queries);
    const { since, until = Date.now(), stepSeconds, signal } = checkOptions('history', options, READ_OPTIONS);
    const stepMs = stepMsOf(stepSeconds);
    if (checkTime('until', until) < checkTime('since', since))
      throw invalid('until', 'no earlier than since', until);
    if ((until - since) / stepMs > MOST_STEPS)
      throw invalid('since', `in epoch milliseconds, and at most ${MOST_STEPS} steps before the end`, since);
    checkSignal(signal);
    const found = new Map<string, Map<number, Sample>>();
    for (let first = Math.ceil(since / stepMs) * stepMs; first <= until; first += PAGE_POINTS * stepMs) {
      const last = Math.min(until, first + (PAGE_POINTS - 1) * stepMs);
      const seconds = (ms: number): string => (ms / 1000).toFixed(3);
      const range = { start: seconds(first), end: seconds(last), step: seconds(stepMs) };
      const pages = await Promise.all(asked.map((field) => this.#query(queries, field, range, signal)));
      asked.forEach((field, index) => addSeries(found, field, pages[index]!));
    }
    const inOrder = (samples: Map<number, Sample>): Sample[] =>
      [...samples.values()].sort((a, b) => a.time - b.time);
    const histories = new Map([...found].map(([name, samples]) => [name, inOrder(samples)]));
    const hasCpu = [...histories.values()].some((samples) => samples.some(({ cpu }) => cpu !== undefined));
    if (queries.cpu !== undefined && found.size > 0 && !hasCpu) this.#warnOfGaps(NO_CPU);
    return histories;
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
    readQueries(queries);
    const { stepSeconds, since, lagSeconds = 2, signal } = checkOptions('live', options, READ_OPTIONS);
    const lagMs = 1000 * checkNonNegative('lagSeconds', lagSeconds);
    const stepMs = stepMsOf(stepSeconds);
    const latest = (): number => Math.floor((Date.now() - lagMs) / stepMs) * stepMs;
    const start = checkTime('since', since ?? latest());
    let readUpTo = -Infinity;
    let newest = -Infinity;
    for (;;) {
      const last = latest();
      // The clock was put back, and the steps that were asked for while it ran ahead are yet to come.
      if (last < readUpTo) readUpTo = Math.max(newest, last - stepMs);
      const first = Math.max(start, readUpTo + stepMs);
      let found = new Map<string, Sample[]>();
      try {
        if (first <= last)
          found = await this.historyByWorkload(queries, { since: first, until: last, stepSeconds, signal });
        readUpTo = Math.max(readUpTo, last);
      } catch (error) {
        if (signal?.aborted || !['REMOTE_FAILED', 'TIMEOUT'].includes(codeOf(error) ?? '')) throw error;
        this.#notices.warn(error, 'the samples will be read later');
      }
      for (const [workload, samples] of found) {
        newest = Math.max(newest, samples.at(-1)!.time);
        for (const sample of samples) {
          signal?.throwIfAborted();
          yield { workload, sample };
        }
      }
      await sleep(clamp(last + stepMs + lagMs - Date.now(), 0, stepMs) / 1000, signal);
    }
  }

  async #query(
    queries: UsageQueries,
    field: Field,
    range: object,
    signal?: AbortSignal,
  ): Promise<LabelledSeries[]> {
    const timeout = String(this.#service.timeoutSeconds);
    const body = new URLSearchParams({ query: queries[field]!, ...range, timeout });
    const reply = await this.#service.send('api/v1/query_range', { body, signal });
    if (reply.status >= 300 && reply.status < 500 && !WORTH_REPEATING.includes(reply.status))
      throw new ForerunError('INVALID_ARGUMENT', reply.describe(`refused the ${field} query with`));
    const { data, warnings = [] } = reply.json(MATRIX);
    for (const warning of warnings) this.#warnOfGaps(`Prometheus warns: ${warning}`);
    return data.result.map(({ metric, values }) => ({
      workload: workloadOf(metric, queries.workloadLabels ?? []),
      labels: metric,
      points: pointsOf(values),
    }));
  }

  #warnOfGaps(cause: string): void {
    this.#notices.warn(cause, 'samples may be incomplete', 'REMOTE_FAILED');
  }
}

/** The fields that are asked for. */
function readQueries(queries: UsageQueries): Field[] {
  const query = optional(where(checkText, 'PromQL', (text) => text !== ''));
  const checks = {
    cpu: query,
    io: query,
    memory: query,
    waiting: query,
    workloadLabels: optional(list(checkName)),
  };
  readOptions('A set of queries', queries, checks);
  const asked = SAMPLE_FIELDS.filter((field) => queries[field] !== undefined);
  if (asked.length === 0) throw invalid('queries', `PromQL for any of ${SAMPLE_FIELDS.join(', ')}`, queries);
  return asked;
}

function stepMsOf(stepSeconds: number): number {
  return Math.max(1, Math.round(1000 * checkPositive('stepSeconds', stepSeconds)));
}

function severalWorkloads(...[one, other]: string[]): ForerunError {
  const message = `The queries find ${one} and ${other}. Narrow them, or read them by workload`;
  return new ForerunError('INVALID_ARGUMENT', message);
}

function workloadOf(metric: Record<string, string>, labels: readonly string[]): string {
  const missing = labels.find((label) => !Object.hasOwn(metric, label));
  if (missing !== undefined) throw invalid('Every series', `labelled with ${missing}`, metric);
  return labels.map((label) => metric[label]).join('/');
}

/** Adds to each workload's samples, by their time. A step at which nothing is known has no sample. */
function addSeries(found: Map<string, Map<number, Sample>>, field: Field, series: LabelledSeries[]): void {
  for (const { workload = '', points } of withoutCopies(series)) {
    const samples = found.get(workload) ?? new Map<number, Sample>();
    for (const [time, value] of points) {
      if (Number.isNaN(value)) continue;
      const sample = samples.get(time) ?? { time };
      if (sample[field] !== undefined) {
        const message = `The ${field} query gives several series for one workload. Sum them, or set workloadLabels`;
        throw new ForerunError('INVALID_ARGUMENT', message);
      }
      sample[field] = value;
      samples.set(time, sample);
    }
    if (samples.size > 0) found.set(workload, samples);
  }
}
