import { CYCLE, RICH_WIDTH, STATE, WINDOW, WINDOWS } from '../features/layout.js';
import type { Problem } from '../table.js';

function range(start: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => start + index);
}

function windowColumns({ table, resource }: Problem, column: number): number[] {
  return WINDOWS.map((_, window) => table.layout.window(resource, window) + column);
}

function cycleColumns({ table: { layout }, resource, horizon }: Problem, columns: number[]): number[] {
  return layout.shapes[resource]!.periods.flatMap((_, period) =>
    columns.map((column) => layout.cycle(resource, horizon, period) + column),
  );
}

/** What trees may split on: everything about the resource itself, and the gist of the others. */
export function treeColumns(problem: Problem): number[] {
  const { layout } = problem.table;
  const ofResources = layout.shapes.flatMap((_, resource) =>
    resource === problem.resource
      ? [...range(layout.value(resource), layout.lags + 1), ...range(layout.window(resource, 0), RICH_WIDTH)]
      : [
          ...range(layout.value(resource), 2),
          layout.window(resource, 1) + WINDOW.odds,
          layout.window(resource, 3) + WINDOW.odds,
          layout.state(resource) + STATE.phaseAge,
        ],
  );
  return [...ofResources, ...cycleColumns(problem, range(0, CYCLE.width))];
}

/** Columns that are each an estimate of the log odds of a rise. */
export function oddsColumns(problem: Problem): number[] {
  return [
    ...windowColumns(problem, WINDOW.odds),
    ...cycleColumns(problem, [CYCLE.odds, CYCLE.nearOdds, CYCLE.changeOdds]),
  ];
}

/** Columns that are each an estimate of a quantile of the change. */
export function levelColumns(problem: Problem, quantile: 'low' | 'median' | 'high'): number[] {
  const central = [
    ...windowColumns(problem, WINDOW.median),
    ...cycleColumns(problem, [CYCLE.median, CYCLE.latest, CYCLE.change]),
  ];
  return quantile === 'median' ? central : [...central, ...windowColumns(problem, WINDOW[quantile])];
}
