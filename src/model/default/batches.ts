import { type Check, checkCount, checkFinite, checkNonNegative, checkText } from '../../core/checks.js';
import type { Conditions } from '../../core/run.js';
import { fields, nullable } from '../../core/shapes.js';

/**
 * The last runs, while they were tasks of one execution or started at one instant. Such runs are parallel: their order
 * means nothing to a later run, and they err together.
 */
export interface LastBatch {
  execution: string | null;
  time: number | null;
  runs: number;
  /** The level expected before the first of them, and their mean distance from it, in log time without size. */
  expected: number | null;
  deviation: number;
  /** The running mean size of that distance over the earlier batches, and how many there were. */
  spread: number;
  batches: number;
}

export const LAST_BATCH: Check<LastBatch> = fields({
  execution: nullable(checkText),
  time: nullable(checkFinite),
  runs: checkCount,
  expected: nullable(checkFinite),
  deviation: checkFinite,
  spread: checkNonNegative,
  batches: checkCount,
});

/** A few runs can share a start through a coarse clock alone, so more are needed than of a named execution. */
const FEWEST_TASKS = { execution: 4, time: 8 };
/** How far executions are taken to differ until two have been seen. */
const FIRST_SPREAD = 0.2;
const SPREAD_RATE = 0.15;
const LARGEST_DEVIATION = 1.5;

export function newBatch(): LastBatch {
  return { execution: null, time: null, runs: 0, expected: null, deviation: 0, spread: 0, batches: 0 };
}

function belongs(batch: LastBatch, { execution, time }: Conditions): boolean {
  return batch.execution === null
    ? execution === undefined && time === batch.time
    : execution === batch.execution;
}

/** How many of the last runs were a batch of which this run is no part; 0 if they were none. */
export function batchBefore(batch: LastBatch, conditions: Conditions): number {
  const fewest = batch.execution === null ? FEWEST_TASKS.time : FEWEST_TASKS.execution;
  return batch.runs >= fewest && !belongs(batch, conditions) ? batch.runs : 0;
}

/** The absolute error to expect in the level of the next batch. */
export function batchError({ execution, expected, deviation, spread, batches }: LastBatch): number {
  const before = batches > 0 ? spread : execution === null ? 0 : FIRST_SPREAD;
  if (expected === null) return before;
  const rate = Math.max(SPREAD_RATE, 1 / (batches + 2));
  return before + rate * (Math.min(Math.abs(deviation), LARGEST_DEVIATION) - before);
}

/** `level` is what the earlier runs gave for this one, unless it is the first. */
export function addToBatch(batch: LastBatch, run: Conditions, work: number, level: number | null): void {
  if (batchBefore(batch, run) > 0 && batch.expected !== null) {
    batch.spread = batchError(batch);
    batch.batches++;
  }
  if (!belongs(batch, run)) {
    const { execution = null, time = null } = run;
    Object.assign(batch, { execution, time, runs: 0, expected: level, deviation: 0 });
  }
  batch.deviation += (work - (batch.expected ?? work) - batch.deviation) / ++batch.runs;
}
