import { PROBE_KINDS } from '../../core/run.js';
import { clamp, quantile, sum } from '../../core/statistics.js';
import type { Shift } from '../shift.js';
import { newValues } from './doubts.js';
import { CORES, effectOfReading, FIRST_READING, SIZE } from './inputs.js';
import type { Knowledge } from './knowledge.js';
import { OWN_SIGNALS } from './readings.js';
import { HOST, type Query } from './table.js';
import type { Situation } from './weigh.js';
import { FIRST_SIGNAL, kindEffect, termEffect } from './work.js';

/** An estimate split by cause, in seconds. The parts add up to `seconds`; a negative one makes the run quicker. */
export interface Explanation {
  /** The estimate. */
  seconds: number;
  /** The rest: what the job lately takes on this host, at its usual size, when the readings are quiet. */
  base: number;
  /** What an input larger than usual adds. */
  size: number;
  /** What contention for the CPU adds, or a slower CPU, or fewer cores. */
  cpu: number;
  /** What contention for memory adds. */
  memory: number;
  /** What contention for the disk adds. */
  disk: number;
  /** What your own signals add, against their usual values. */
  signals: number;
  /** What each label adds, by its name, against the job's usual run. Absent without labels. */
  labels?: Record<string, number>;
  /** What the run's time limit adds or takes off. Absent without one. */
  limit?: number;
  /** How much of `base` is due to what other jobs have lately got on this host. Absent if they tell nothing new. */
  otherJobs?: number;
  /** A recent lasting change that the estimate allows for, and whether the job or the machine caused it. It is no part of the sum. */
  shift?: Shift;
}

/** A value that a job has not run with. Values are hashes. */
export interface NewValue {
  /** The label's name; undefined for the host. */
  label: string | undefined;
  value: number;
  /** The values that it has run with, each with the log time that it would add to the prediction in its place. */
  known: Map<number, number>;
}

/** The quantile of a reading that counts as quiet. */
const QUIET = 0.2;
const LARGEST_EFFECT = 30;

/** `seconds` is the prediction, `unlimited` the same without its time limit, and `labelNames` are those that were given. */
export function explain(
  knowledge: Knowledge,
  { query, inputs, tuning }: Situation,
  seconds: number,
  unlimited: number,
  labelNames: string[],
): Explanation {
  const { table } = knowledge;
  const fit = { ...knowledge.fit!, slopes: tuning.slopes.mean };
  const logs = { size: inputs[SIZE]! || 0, cpu: inputs[CORES]! || 0, memory: 0, disk: 0, signals: 0 };
  inputs.slice(FIRST_READING).forEach((input, place) => {
    if (Number.isNaN(input)) return;
    const cause =
      PROBE_KINDS[place] ?? OWN_SIGNALS.get(table.signals[place - PROBE_KINDS.length]!.name)?.resource;
    const past = knowledge.inputs[FIRST_READING + place]!.filter(Number.isFinite);
    const reference = cause && past.length > 0 ? quantile(past, QUIET) : 0;
    logs[cause ?? 'signals'] += effectOfReading(fit, place, input) - effectOfReading(fit, place, reference);
  });
  const labels = new Map(labelNames.map((name) => [name, 0]));
  for (const term of fit.work.terms) {
    // A combination is shared equally by its factors.
    const share = (termEffect(term, query) ?? 0) / term.factors.length;
    for (const factor of term.factors) {
      const name = table.labels[factor - HOST - 1]?.name;
      if (name !== undefined && labels.has(name)) labels.set(name, labels.get(name)! + share);
      if (factor <= FIRST_SIGNAL) logs.signals += share;
    }
  }

  // Contention is measured against this very run on a quiet machine, so it never takes a share of another cause.
  const [quiet, perContention] = undo(unlimited, logs.cpu + logs.memory + logs.disk);
  const [base, perOther] = undo(quiet, logs.size + logs.signals + sum([...labels.values()]));
  const explanation: Explanation = {
    seconds,
    base,
    size: perOther * logs.size + 0,
    cpu: perContention * logs.cpu + 0,
    memory: perContention * logs.memory + 0,
    disk: perContention * logs.disk + 0,
    signals: perOther * logs.signals + 0,
  };
  if (labels.size > 0)
    explanation.labels = Object.fromEntries([...labels].map(([name, log]) => [name, perOther * log + 0]));
  if (query.logLimit !== undefined) explanation.limit = seconds - unlimited;
  return explanation;
}

/**
 * The seconds without causes that add `log` together, and the seconds that go to each per unit of its log. Causes
 * multiply, and sharing their effect in proportion to their logs favours no order among them.
 */
function undo(seconds: number, log: number): [without: number, perLog: number] {
  const without = seconds / Math.exp(clamp(log, -LARGEST_EFFECT, LARGEST_EFFECT));
  return [without, Math.abs(log) < 1e-12 ? without : (seconds - without) / log];
}

/** The same causes in the same proportions, for another estimate. With none known, all of it is base. */
export function rescaled(own: Explanation | undefined, seconds: number): Explanation {
  if (!own) return { seconds, base: seconds, size: 0, cpu: 0, memory: 0, disk: 0, signals: 0 };
  const scaled = structuredClone({ ...own, seconds });
  const ratio = seconds / own.seconds;
  for (const part of ['base', 'size', ...PROBE_KINDS, 'signals', 'limit'] as const)
    if (own[part]) scaled[part] = ratio * own[part];
  for (const name in own.labels) scaled.labels![name]! *= ratio;
  return scaled;
}

/** The query's new values, each beside those that the job knows in its place. */
export function describeNewValues(knowledge: Knowledge, query: Query): NewValue[] {
  const { table, fit } = knowledge;
  return newValues(knowledge, query).map((place) => {
    const effectOf = (value: number): number =>
      kindEffect(fit!.work, { ...query, values: query.values.with(place, value) });
    const value = query.values[place]!;
    // Runs that name no host may have been anywhere, so there is nothing to compare a host with.
    const seen = [...new Set(knowledge.values[place])].filter((other) => other !== 0 || place !== HOST);
    const known = new Map(seen.map((other) => [other, effectOf(other) - effectOf(value)]));
    return { label: table.labels[place - HOST - 1]?.name, value, known };
  });
}
