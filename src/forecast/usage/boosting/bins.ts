import type { Pause, FeatureTable } from '../table.js';
import { BINS } from './tree-grower.js';

/** Edges are quantiles of this many rows at most. */
const EDGE_ROWS = 1021;
const ROWS_PER_PAUSE = 1024;

/** A table with each value replaced by the number of its column's edges that it exceeds. */
export interface Binned {
  bins: Uint8Array;
  /** `BINS` to a column, ascending, padded with Infinity. */
  edges: Float32Array;
}

const cache = new WeakMap<FeatureTable, Binned>();

/** Bins a table once, for all the models that train on it. */
export async function binned(table: FeatureTable, pause: Pause): Promise<Binned> {
  const known = cache.get(table);
  if (known) return known;
  const { width } = table.layout;
  const result = {
    bins: new Uint8Array(table.values.length),
    edges: new Float32Array(width * BINS).fill(Infinity),
  };
  for (let column = 0; column < width; column++)
    findEdges(table, column, result.edges.subarray(column * BINS));
  const block = ROWS_PER_PAUSE * width;
  for (let start = 0; start < table.values.length; start += block) {
    assignBins(table, result, start, Math.min(start + block, table.values.length));
    await pause(Math.log2(BINS) * block);
  }
  cache.set(table, result);
  return result;
}

function findEdges(
  { values, sampleIndexes, layout }: FeatureTable,
  column: number,
  edges: Float32Array,
): void {
  const sorted = new Float64Array(Math.min(sampleIndexes.length, EDGE_ROWS));
  for (let index = 0; index < sorted.length; index++)
    sorted[index] =
      values[Math.floor((index * sampleIndexes.length) / sorted.length) * layout.width + column]!;
  sorted.sort();
  // Each bin takes an equal share of what is left, so a value that fills most rows costs only one bin.
  for (let bin = 0, start = 0; bin < BINS - 1; bin++) {
    let end = start + Math.ceil((sorted.length - start) / (BINS - bin));
    let firstTie = end - 1;
    while (firstTie > start && sorted[firstTie - 1] === sorted[end - 1]) firstTie--;
    if (firstTie > start && sorted[end] === sorted[end - 1]) end = firstTie;
    while (end < sorted.length && sorted[end] === sorted[end - 1]) end++;
    if (end >= sorted.length) return;
    edges[bin] = (sorted[end - 1]! + sorted[end]!) / 2;
    start = end;
  }
}

function assignBins(
  { values, layout: { width } }: FeatureTable,
  { bins, edges }: Binned,
  start: number,
  end: number,
): void {
  for (let row = start; row < end; row += width) {
    for (let column = 0; column < width; column++) {
      const value = values[row + column]!;
      const first = column * BINS;
      let bin = 0;
      for (let step = BINS >> 1; step > 0; step >>= 1)
        bin += step * +(value > edges[first + bin + step - 1]!);
      bins[row + column] = bin;
    }
  }
}
