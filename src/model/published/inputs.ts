import { type Conditions, PROBE_KINDS } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { checkCount, checkFinite, checkNonNegative, checkPositive, checkText } from '../../core/checks.js';
import { fields, list, nullable } from '../../core/shapes.js';

/** What the published learners predict from: the three probe times and, going beyond the paper, the size. */
export const INPUTS = [...PROBE_KINDS, 'size'] as const;
const SIZE = PROBE_KINDS.length;

/** In the order of `INPUTS`; null where unmeasured. */
export type Measured = (number | null)[];

/** A run ready for fitting: no input is missing, and each is a multiple of its unit. */
export const ROW = fields({ inputs: list(checkNonNegative, INPUTS.length), seconds: checkPositive });
export type Row = ReturnType<typeof ROW>;

/** One input's history, from which a missing value is filled in. */
const COLUMN = fields({
  /** The first value above zero. Dividing by it keeps powers of bytes and of microseconds alike in range. */
  unit: checkPositive,
  seen: checkCount,
  /** Running mean of the log of value over unit. */
  centre: checkFinite,
});
type Column = ReturnType<typeof COLUMN>;

/** The inputs' histories, and the one probe method that a model follows. */
export const INPUTS_SHAPE = fields({
  method: nullable(checkText),
  /** Probed runs in a row that used another method. */
  strays: checkCount,
  columns: list(COLUMN, INPUTS.length),
});
type Inputs = ReturnType<typeof INPUTS_SHAPE>;

/** A probe this many times off its usual value is a fault, and its square would swamp every sum. */
const PROBE_REACH = 100;
const SIZE_REACH = 1e20;

export function newInputs(): Inputs {
  return { method: null, strays: 0, columns: INPUTS.map(() => ({ unit: 1, seen: 0, centre: 0 })) };
}

export function measure({ probe, size }: Conditions): { method: string | null; values: Measured } {
  const times = PROBE_KINDS.map((kind) => probe?.[kind] ?? null);
  const method = times.some((time) => time !== null) ? (probe?.method ?? '') : null;
  return { method, values: [...times, size === undefined ? null : size + 0] };
}

/** Probes of another method than the model's count as unmeasured. */
export function comparable(inputs: Inputs, method: string | null, values: Measured): Measured {
  return method === inputs.method ? values : values.map((value, index) => (index === SIZE ? value : null));
}

export function observe({ columns }: Inputs, values: Measured): void {
  values.forEach((value, index) => {
    const column = columns[index]!;
    if (!value) return;
    if (column.seen === 0) column.unit = value;
    column.centre +=
      (Math.log(bounded(column, index, value)) - column.centre) * Math.max(1 / ++column.seen, 0.01);
  });
}

/** A missing input is taken at its usual value. One that was never measured is constant, so it gets no weight. */
export function fill({ columns }: Inputs, values: Measured): number[] {
  return values.map((value, index) => {
    const column = columns[index]!;
    if (column.seen === 0) return value === 0 ? 0 : 1;
    return value === null ? Math.exp(column.centre) : bounded(column, index, value);
  });
}

function bounded({ unit, centre }: Column, index: number, value: number): number {
  if (index === SIZE) return value === 0 ? 0 : clamp(value / unit, 1 / SIZE_REACH, SIZE_REACH);
  const usual = Math.exp(clamp(centre, -40, 40));
  return clamp(value / unit, usual / PROBE_REACH, usual * PROBE_REACH);
}
