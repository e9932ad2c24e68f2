import { type Query, valueAt } from './examples.js';
import { groupBy } from './groups.js';
import { repeatsAsARule } from './memory.js';
import type { LabelState } from './state.js';

/** A value that a job has not run with, and the one that it ran with last, both as hashes. */
export interface NewValue {
  /** The label's name; undefined for the host. */
  label: string | undefined;
  value: number;
  latest: number;
}

export function newValuesOf({ columns, novelty, memory }: LabelState, query: Query): NewValue[] {
  const found: NewValue[] = [];
  const isNew = (read: (run: Query) => number): boolean =>
    read(query) !== 0 &&
    memory.length > 0 &&
    memory.findLast((run) => read(run) === read(query)) === undefined;
  columns.forEach(({ name }, column) => {
    if (novelty[column] && isNew((run) => valueAt(run, column)))
      found.push({ label: name, value: valueAt(query, column), latest: valueAt(memory.at(-1)!, column) });
  });
  if (isNew(({ host }) => host) && repeatsAsARule(groupBy(memory, ({ host }) => host)))
    found.push({ label: undefined, value: query.host, latest: memory.at(-1)!.host });
  return found;
}
