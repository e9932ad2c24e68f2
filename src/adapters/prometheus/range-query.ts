import type { Agent } from 'node:http';
import { checkList, checkName, checkObject, checkPositive, checkText, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { type Sample, SAMPLE_FIELDS } from '../../core/sample.js';
import { fields, optional, record } from '../../core/shapes.js';
import { pointsOf, withoutCopies } from '../../files/sources/prometheus.js';
import type { SeriesPoint } from '../../files/tables/series.js';
import { type Call, checkBaseUrl, checkSecret, describe, jsonOf, send } from '../http/client.js';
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

/** Instants in epoch milliseconds, both ends included. */
export interface Steps {
  first: number;
  last: number;
  stepMs: number;
}

/** Prometheus refuses over 11,000 points a series, and limits the points of all series together as well. */
const PAGE_POINTS = 2000;
/** A proxy's timeout, throttling, and a query that the server cancelled: none is the fault of the query. */
const WORTH_REPEATING = [408, 429, 499];
const NO_CPU =
  'The cpu query found nothing where others found workloads. A rate needs two scrapes in its window';

type Points = readonly [seconds: number, value: string][];

const SERIES = fields({
  metric: record(checkText),
  // Not checked point by point, which would take longer than the query.
  values: optional((name, value) => checkList(name, value as Points)),
});
const MATRIX = fields({ warnings: optional(items(checkText)), data: fields({ result: items(SERIES) }) });

export function checkQueries(queries: UsageQueries): void {
  checkOptions('A set of queries', queries, [...SAMPLE_FIELDS, 'workloadLabels']);
  const asked = SAMPLE_FIELDS.filter((field) => queries[field] !== undefined);
  if (asked.length === 0) throw invalid('queries', `PromQL for any of ${SAMPLE_FIELDS.join(', ')}`, queries);
  for (const field of asked)
    if (typeof queries[field] !== 'string' || !queries[field]) throw invalid(field, 'PromQL', queries[field]);
  for (const label of checkList('workloadLabels', queries.workloadLabels ?? [])) checkName('a label', label);
}

/** Turns `query_range` into samples. */
export class RangeQuery {
  readonly #call: Call;
  readonly #onPartial: (warning: string) => void;

  constructor(options: PrometheusOptions, onPartial: (warning: string) => void) {
    const { url, token, headers = {}, agent, timeoutSeconds = 30 } = options;
    if (agent !== undefined) checkObject('agent', agent);
    for (const [name, value] of Object.entries(checkObject('headers', headers))) checkSecret(name, value);
    this.#onPartial = onPartial;
    this.#call = {
      service: 'Prometheus',
      url: new URL('api/v1/query_range', checkBaseUrl('url', url)),
      method: 'POST',
      headers: {
        ...headers,
        ...(token !== undefined && { authorization: `Bearer ${checkSecret('token', token)}` }),
      },
      timeoutSeconds: checkPositive('timeoutSeconds', timeoutSeconds),
      transport: () => ({ agent }),
    };
  }

  /** Each workload's samples, oldest first. A step at which nothing is known has no sample. */
  async read(queries: UsageQueries, steps: Steps, signal?: AbortSignal): Promise<Map<string, Sample[]>> {
    const { stepMs } = steps;
    const found = new Map<string, Map<number, Sample>>();
    let hasCpu = false;
    for (let first = steps.first; first <= steps.last; first += PAGE_POINTS * stepMs) {
      const page = { first, last: Math.min(steps.last, first + (PAGE_POINTS - 1) * stepMs), stepMs };
      const asked = SAMPLE_FIELDS.filter((field) => queries[field] !== undefined);
      const results = await Promise.all(
        asked.map((field) => this.#series(field, queries[field]!, page, signal)),
      );
      asked.forEach((field, index) => {
        const series = results[index]!.map(({ metric, values = [] }) => ({
          workload: workloadOf(metric, queries.workloadLabels ?? []),
          labels: metric,
          points: pointsOf(values),
        }));
        for (const { workload, points } of withoutCopies(series)) {
          const samples = found.get(workload) ?? new Map<number, Sample>();
          addPoints(samples, field, points);
          hasCpu ||= field === 'cpu';
          if (samples.size > 0) found.set(workload, samples);
        }
      });
    }
    if (queries.cpu !== undefined && found.size > 0 && !hasCpu) this.#onPartial(NO_CPU);
    return new Map(
      [...found].map(([name, samples]) => [name, [...samples.values()].sort((a, b) => a.time - b.time)]),
    );
  }

  async #series(
    field: string,
    query: string,
    { first, last, stepMs }: Steps,
    signal?: AbortSignal,
  ): Promise<ReturnType<typeof SERIES>[]> {
    const [start, end, step] = [first, last, stepMs].map((ms) => (ms / 1000).toFixed(3)) as [
      string,
      string,
      string,
    ];
    const timeout = String(this.#call.timeoutSeconds);
    const reply = await send({
      ...this.#call,
      body: new URLSearchParams({ query, start, end, step, timeout }),
      signal,
    });
    if (reply.status >= 300 && reply.status < 500 && !WORTH_REPEATING.includes(reply.status))
      throw new ForerunError(
        'INVALID_ARGUMENT',
        `Prometheus refused the ${field} query with ${describe(reply)}`,
      );
    const { data, warnings = [] } = jsonOf('Prometheus', reply, MATRIX);
    for (const warning of warnings) this.#onPartial(`Prometheus warns: ${warning}`);
    return data.result;
  }
}

function workloadOf(metric: Record<string, string>, labels: readonly string[]): string {
  const missing = labels.find((label) => !Object.hasOwn(metric, label));
  if (missing !== undefined) throw invalid('Every series', `labelled with ${missing}`, metric);
  return labels.map((label) => metric[label]).join('/');
}

function addPoints(
  samples: Map<number, Sample>,
  field: (typeof SAMPLE_FIELDS)[number],
  points: SeriesPoint[],
): void {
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
}
