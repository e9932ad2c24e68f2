import type { Random } from '../core/random.js';
import { FeatureStream } from './features/feature-stream.js';
import type { Layout } from './features/layout.js';
import { countRows, type TrainingData } from './history.js';

/** Awaited between pieces of work, with their rough count of operations, so that training can yield and abort. */
export type Pause = (operations: number) => Promise<void> | undefined;

/** The features of the rows that may be trained on, in time order within each run. */
export interface Table {
  layout: Layout;
  /** Row after row, `layout.width` wide. */
  values: Float64Array;
  /** Each row's place among all samples. */
  places: Int32Array;
}

/** One model's question, put to some rows of a table. */
export interface Problem {
  table: Table;
  /** Indexes into the layout's resources and horizons. */
  resource: number;
  horizon: number;
  /** For each row of the table, use one horizon later less use now; NaN where either is unknown. */
  changes: Float64Array;
  /** Ascending, and only rows with a known change. */
  rows: Int32Array;
}

/** What an algorithm trains with. */
export interface Effort {
  random: Random;
  pause: Pause;
}

/** At most `most` of the indexes below `count`, one at random from each equal slice: a fixed stride would beat against cycles. */
export function spread(count: number, most: number, random: Random): Int32Array {
  const chosen = new Int32Array(Math.min(count, most));
  for (let slice = 0; slice < chosen.length; slice++) {
    const start = Math.floor((slice * count) / chosen.length);
    chosen[slice] = start + random.below(Math.floor(((slice + 1) * count) / chosen.length) - start);
  }
  return chosen;
}

export async function buildTable(
  data: TrainingData,
  layout: Layout,
  mostRows: number,
  { random, pause }: Effort,
): Promise<Table> {
  const places = spread(countRows(data), mostRows, random);
  const values = new Float64Array(places.length * layout.width);
  let place = 0;
  let row = 0;
  for (const stretch of data.stretches) {
    const stream = new FeatureStream(layout);
    for (let index = 0; index < stretch[0]!.length; index++, place++) {
      for (let resource = 0; resource < stretch.length; resource++)
        stream.add(resource, stretch[resource]![index]!);
      if (places[row] === place) stream.write(values, row++ * layout.width);
      if (place % 512 === 0) await pause(512 * 10 * layout.width);
    }
  }
  return { layout, values, places };
}

export function problemOf(
  { stretches }: TrainingData,
  table: Table,
  resource: number,
  horizon: number,
): Problem {
  const steps = table.layout.horizons[horizon]!;
  const { places } = table;
  const changes = new Float64Array(places.length);
  let start = 0;
  let row = 0;
  for (const stretch of stretches) {
    const column = stretch[resource]!;
    for (; row < places.length && places[row]! < start + column.length; row++) {
      const index = places[row]! - start;
      changes[row] = index + steps < column.length ? column[index + steps]! - column[index]! : NaN;
    }
    start += column.length;
  }
  const rows = places.map((_, each) => each).filter((each) => !Number.isNaN(changes[each]!));
  return { table, resource, horizon, changes, rows };
}

export function capRows(problem: Problem, most: number, random: Random): Problem {
  const { rows } = problem;
  return rows.length <= most
    ? problem
    : { ...problem, rows: spread(rows.length, most, random).map((index) => rows[index]!) };
}

/** Rows from `start` to `end` for testing, and those before them whose labels were known when they began. */
export function splitByTime(problem: Problem, start: number, end: number): { train: Problem; test: Problem } {
  const { rows, table } = problem;
  const known = table.places[rows[start]!]! - table.layout.horizons[problem.horizon]!;
  return {
    train: { ...problem, rows: rows.subarray(0, start).filter((row) => table.places[row]! < known) },
    test: { ...problem, rows: rows.subarray(start, end) },
  };
}

/** The published target: 1 where use did not fall. */
export function labelsOf({ rows, changes }: Problem): Uint8Array {
  const labels = new Uint8Array(rows.length);
  for (let index = 0; index < rows.length; index++) labels[index] = changes[rows[index]!]! >= 0 ? 1 : 0;
  return labels;
}
