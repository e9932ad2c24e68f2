import type { Tree } from './published-models.js';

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
