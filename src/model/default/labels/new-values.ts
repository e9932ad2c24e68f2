import { totalEffect } from './effects.js';
import { type Query, valueAt } from './examples.js';
import { groupBy } from './groups.js';
import { repeatsAsARule } from './memory.js';
import type { LabelState } from './state.js';

/** A value that a job has not run with. Values are hashes. */
export interface NewValue {
  /** The label's name; undefined for the host. */
  label: string | undefined;
  value: number;
  /** The values that it has run with, each with the log time that it would add to the prediction in its place. */
  known: Map<number, number>;
}

/** Leaves out labels such as a commit hash, and hosts that come and go, where a new value is the rule. */
export function newValuesOf({ columns, novelty, memory, effects }: LabelState, query: Query): NewValue[] {
  const found: NewValue[] = [];
  const isNew = (read: (run: Query) => number): boolean => {
    const value = read(query);
    return value !== 0 && memory.findLast((run) => read(run) === value) === undefined;
  };
  columns.forEach(({ name }, column) => {
    if (!novelty[column] || !isNew((run) => valueAt(run, column))) return;
    const effectOf = (value: number): number =>
      totalEffect(effects, { ...query, values: query.values.with(column, value) }).effect;
    const value = valueAt(query, column);
    const { keys } = groupBy(memory, (run) => valueAt(run, column));
    found.push({
      label: name,
      value,
      known: new Map(keys.map((key) => [key, effectOf(key) - effectOf(value)])),
    });
  });
  // Runs that name no host may have been anywhere, so there is nothing to compare a host with.
  const hosts =
    isNew(({ host }) => host) &&
    groupBy(
      memory.filter(({ host }) => host !== 0),
      ({ host }) => host,
    );
  if (hosts && repeatsAsARule(hosts))
    found.push({ label: undefined, value: query.host, known: new Map(hosts.keys.map((key) => [key, 0])) });
  return found;
}
