import type { Random } from '../../core/random.js';
import type { Layout } from './features/layout.js';
import { FeatureStream } from './features/rich-features.js';
import { countRows, type TrainingData } from './history.js';

/** Awaited between pieces of work, with their rough count of operations, so that training can yield and abort. */
export type Pause = (operations: number) => Promise<void> | undefined;

/** The features of the rows that may be trained on, in time order within each run. */
export interface FeatureTable {
  layout: Layout;
  /** Row after row, `layout.width` wide. */
  values: Float64Array;
  /** Which sample each row was made from, counted over all runs. */
  sampleIndexes: Int32Array;
}

/** The rows and targets from which the model of one resource and horizon is trained or tested. */
export interface Dataset {
  table: FeatureTable;
  /** Indexes into the layout's resources and horizons. */
  resource: number;
  horizon: number;
  /** For each row of the table, use one horizon later less use now; NaN where either is unknown. */
  changes: Float64Array;
  /** Ascending, and only rows with a known change. */
  rows: Int32Array;
}

/** What an algorithm trains with. */
export interface TrainingContext {
  random: Random;
  pause: Pause;
}

/** At most `most` of the indexes below `count`, one at random from each equal slice. A fixed stride could alias with a cycle. */
export function stratifiedSample(count: number, most: number, random: Random): Int32Array {
  const chosen = new Int32Array(Math.min(count, most));
  for (let slice = 0; slice < chosen.length; slice++) {
    const start = Math.floor((slice * count) / chosen.length);
    chosen[slice] = start + random.below(Math.floor(((slice + 1) * count) / chosen.length) - start);
  }
  return chosen;
}

const SAMPLES_PER_PAUSE = 512;
const OPERATIONS_PER_FEATURE = 10;

export async function buildTable(
  data: TrainingData,
  layout: Layout,
  mostRows: number,
  { random, pause }: TrainingContext,
): Promise<FeatureTable> {
  const sampleIndexes = stratifiedSample(countRows(data), mostRows, random);
  const values = new Float64Array(sampleIndexes.length * layout.width);
  let place = 0;
  let row = 0;
  for (const stretch of data.stretches) {
    const stream = new FeatureStream(layout);
    for (let index = 0; index < stretch[0]!.length; index++, place++) {
      for (let resource = 0; resource < stretch.length; resource++)
        stream.add(resource, stretch[resource]![index]!);
      if (sampleIndexes[row] === place) stream.write(values, row++ * layout.width);
      if (place % SAMPLES_PER_PAUSE === 0)
        await pause(SAMPLES_PER_PAUSE * OPERATIONS_PER_FEATURE * layout.width);
    }
  }
  return { layout, values, sampleIndexes };
}

export function datasetOf(
  { stretches }: TrainingData,
  table: FeatureTable,
  resource: number,
  horizon: number,
): Dataset {
  const steps = table.layout.horizons[horizon]!;
  const { sampleIndexes } = table;
  const changes = new Float64Array(sampleIndexes.length);
  let start = 0;
  let row = 0;
  for (const stretch of stretches) {
    const column = stretch[resource]!;
    for (; row < sampleIndexes.length && sampleIndexes[row]! < start + column.length; row++) {
      const index = sampleIndexes[row]! - start;
      changes[row] = index + steps < column.length ? column[index + steps]! - column[index]! : NaN;
    }
    start += column.length;
  }
  const rows = sampleIndexes.map((_, each) => each).filter((each) => !Number.isNaN(changes[each]!));
  return { table, resource, horizon, changes, rows };
}

export function capRows(dataset: Dataset, most: number, random: Random): Dataset {
  const { rows } = dataset;
  return rows.length <= most
    ? dataset
    : { ...dataset, rows: stratifiedSample(rows.length, most, random).map((index) => rows[index]!) };
}

/** Tests on the rows from `start` to `end`. Trains on the earlier rows whose targets lie before the first of those. */
export function splitByTime(dataset: Dataset, start: number, end: number): { train: Dataset; test: Dataset } {
  const { rows, table } = dataset;
  const known = table.sampleIndexes[rows[start]!]! - table.layout.horizons[dataset.horizon]!;
  return {
    train: { ...dataset, rows: rows.subarray(0, start).filter((row) => table.sampleIndexes[row]! < known) },
    test: { ...dataset, rows: rows.subarray(start, end) },
  };
}

/** The published target: 1 where use did not fall. */
export function labelsOf({ rows, changes }: Dataset): Uint8Array {
  const labels = new Uint8Array(rows.length);
  for (let index = 0; index < rows.length; index++) labels[index] = changes[rows[index]!]! >= 0 ? 1 : 0;
  return labels;
}
