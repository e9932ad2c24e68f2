import type { Dataset, Pause } from '../table.js';
import { type Scaler, standardScores, type Tree } from './published-models.js';

/** A smaller deviation is the rounding error of a constant column. */
const ROUNDING = { relative: 1e-10, absolute: 1e-30 };
const OPERATIONS_PER_ROW = 10;

/** The published features of the dataset's row at `index`, as the packages take them. */
export function publishedRow({ table: { values, layout }, rows }: Dataset, index: number): number[] {
  const first = rows[index]! * layout.width;
  return [...values.subarray(first, first + layout.publishedWidth)];
}

/** All rows in standard scores. A constant column stays zero, where the packages' own scaling gives NaN. */
export async function standardised(
  { table: { values, layout }, rows }: Dataset,
  pause: Pause,
): Promise<{ scaler: Scaler; points: number[][] }> {
  const scaler: Scaler = { centres: [], scales: [] };
  for (let column = 0; column < layout.publishedWidth; column++) {
    const valueAt = (row: number): number => values[row * layout.width + column]!;
    const centre = rows.reduce((total, row) => total + valueAt(row), 0) / rows.length;
    const deviation = Math.sqrt(
      rows.reduce((total, row) => total + (valueAt(row) - centre) ** 2, 0) / rows.length,
    );
    scaler.centres.push(centre);
    scaler.scales.push(
      deviation > ROUNDING.relative * Math.abs(centre) + ROUNDING.absolute ? deviation : Math.abs(centre) + 1,
    );
    await pause(OPERATIONS_PER_ROW * rows.length);
  }
  return { scaler, points: Array.from(rows, (row) => standardScores(scaler, values, row * layout.width)) };
}

/** A node of ml-cart's trees. */
export interface CartNode {
  splitColumn: number;
  splitValue: number;
  left?: CartNode;
  right?: CartNode;
  /** One row of class shares, which stops at the highest class in the leaf. */
  distribution: { columns: number; get(row: number, column: number): number };
}

/** A tree whose leaves give the share of rises. `columns` maps the tree's own columns to the table's. */
export function plainTree(node: CartNode, columns?: number[]): Tree {
  const { left, right, splitColumn, splitValue, distribution } = node;
  if (!left || !right) return distribution.columns > 1 ? Math.min(1, distribution.get(0, 1)) : 0;
  return [
    columns?.[splitColumn] ?? splitColumn,
    splitValue,
    plainTree(left, columns),
    plainTree(right, columns),
  ];
}
