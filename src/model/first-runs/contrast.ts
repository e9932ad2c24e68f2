// What a host or label value that is new to one job did to the time of others.
import type { Conditions } from '../../core/run.js';
import { groupBy, mean, median } from '../../core/statistics.js';
import type { NewValue } from '../default/explain.js';
import type { RuntimeModel } from '../default/runtime-model.js';
import { HOST, type Query, type Row, type Table, valueAt } from '../default/table.js';
import { shifted } from '../log-quantiles.js';
import type { Prediction } from '../prediction.js';
import { effectOfSize, fitSizeEffect } from '../size-effect.js';

/** The job's own guess at a new value counts as much as this many other jobs that have tried it. */
const OWN_WEIGHT = 0.25;
/** Jobs differ in how much a change matters to them: by this share of it, or more if the lenders show more. */
export const SENSITIVITY_SPREAD = 0.3;

/** `own`, which is the prediction of `model`, moved as the other jobs in `table` were. Undefined if none tells. */
export function withContrast(
  table: Table,
  job: number,
  model: RuntimeModel,
  conditions: Conditions,
  own: Prediction,
): Prediction | undefined {
  // A new machine type comes with a new host, and both tell of the same change. So only one is used.
  const [contrast] = model
    .newValues(conditions)
    .map((value) => contrastOf(table, job, value))
    .sort((one, other) => other.shifts.length - one.shifts.length);
  if (!contrast?.runs) return undefined;
  const { shifts, runs } = contrast;
  const shift = median(shifts);
  const jobs = shifts.length;
  const deviation = Math.sqrt(mean(shifts.map((each) => (each - shift) ** 2)));
  const spread = Math.max(deviation, (SENSITIVITY_SPREAD * Math.abs(shift)) / Math.sqrt(jobs));
  // The probes have told part of the same story already.
  const told = Math.log(own.seconds / model.predict({ ...conditions, probe: undefined })!.seconds);
  return shifted(own, (jobs / (jobs + OWN_WEIGHT)) * (shift - told), spread).withBorrowed({ jobs, runs });
}

/**
 * Compares each other job with itself: its runs with the new value against its most alike runs with a value that
 * `job` knows. How long those jobs take cancels out. Gives the shift in log time of each job that has had both.
 */
function contrastOf(
  table: Table,
  job: number,
  { label, value, known }: NewValue,
): { shifts: number[]; runs: number } {
  const column = label === undefined ? HOST : HOST + 1 + table.labels.findIndex(({ name }) => name === label);
  if (label !== undefined && column === HOST) return { shifts: [], runs: 0 };
  const read = (run: Row): number => valueAt(run, column);
  const others = table.rows.filter((run) => run.job !== job);

  const used = new Set<Row>();
  const shifts = [...groupBy(others, (run) => run.job).values()].flatMap((runs) => {
    const before = runs.filter((run) => known.has(read(run)));
    const pairs = runs.flatMap((to) =>
      read(to) === value ? before.map((from) => ({ from, to, apart: differences(from, to) })) : [],
    );
    if (pairs.length === 0) return [];
    const fewest = Math.min(...pairs.map(({ apart }) => apart));
    const ofSize = fitSizeEffect(before.map(({ logSeconds, size }) => ({ value: logSeconds, size })));
    const levelOf = ({ logSeconds, size }: Row): number => logSeconds - effectOfSize(ofSize, size);
    const closest = pairs.filter(({ apart }) => apart === fewest);
    for (const { from, to } of closest) used.add(from).add(to);
    return median(closest.map(({ from, to }) => levelOf(to) - levelOf(from) + known.get(read(from))!));
  });
  return { shifts, runs: used.size };
}

/** In how many of labels, host and limit two runs differ. */
export function differences(one: Query, other: Query): number {
  let count = Number(one.logLimit !== other.logLimit);
  for (let place = Math.max(one.values.length, other.values.length) - 1; place >= 0; place--)
    if (valueAt(one, place) !== valueAt(other, place)) count++;
  return count;
}
