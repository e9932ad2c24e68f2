import { clamp, sum } from '../../../core/statistics.js';
import type { Explanation } from '../explain.js';
import { termEffect } from './effects.js';
import type { Query } from './examples.js';
import type { LabelState } from './state.js';

const BLEND_CAUSES = ['size', 'cpu', 'memory', 'disk', 'signals'] as const;
const LARGEST_LOG = 30;

/** What each label adds to log time against the job's usual run. A combination is shared equally by its labels. */
export function labelLogs({ columns, effects }: LabelState, query: Query): Map<string, number> {
  const logs = new Map<string, number>();
  for (const term of effects.terms) {
    const share = (termEffect(term, query).effect - term.usual) / term.columns.length;
    for (const column of term.columns) {
      const { name } = columns[column]!;
      logs.set(name, (logs.get(name) ?? 0) + share);
    }
  }
  return logs;
}

/** Seconds per unit of log time, when causes that multiply share `seconds - base` in proportion to their logs. */
function unitOf(base: number, seconds: number): number {
  const total = Math.log(seconds / base);
  return Math.abs(total) < 1e-12 ? base : (seconds - base) / total;
}

/** A blend's explanation, restated for the estimate `seconds` with the logs of labels and limit beside its own. */
export function restated(
  inner: Explanation,
  seconds: number,
  labels: ReadonlyMap<string, number>,
  limit?: number,
): Explanation {
  const innerUnit = unitOf(inner.base, inner.seconds);
  const logs = BLEND_CAUSES.map((cause) => inner[cause] / innerUnit);
  const total = sum([...logs, ...labels.values(), limit ?? 0]);
  const base = seconds / Math.exp(clamp(total, -LARGEST_LOG, LARGEST_LOG));
  const unit = Math.abs(total) < 1e-12 ? base : (seconds - base) / total;
  const part = (log: number): number => unit * log + 0;
  const explanation = { ...inner, seconds, base };
  BLEND_CAUSES.forEach((cause, index) => (explanation[cause] = part(logs[index]!)));
  if (labels.size > 0)
    explanation.labels = Object.fromEntries([...labels].map(([name, log]) => [name, part(log)]));
  if (limit !== undefined) explanation.limit = part(limit);
  return explanation;
}

/** The same causes in the same proportions, for another estimate. With none known, all of it is base. */
export function rescaled(own: Explanation | undefined, seconds: number): Explanation {
  if (!own) return { seconds, base: seconds, size: 0, cpu: 0, memory: 0, disk: 0, signals: 0 };
  const unit = unitOf(own.base, own.seconds);
  const labels = new Map(Object.entries(own.labels ?? {}).map(([name, part]) => [name, part / unit]));
  return restated(own, seconds, labels, own.limit && own.limit / unit);
}
