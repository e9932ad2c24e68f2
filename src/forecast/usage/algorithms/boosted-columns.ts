import { CYCLE, LONG_WINDOW, RICH_WIDTH, SHORT_WINDOW, STATE, WINDOW, WINDOWS } from '../features/layout.js';
import type { Dataset } from '../table.js';

function range(start: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => start + index);
}

function windowColumns({ table, resource }: Dataset, column: number): number[] {
  return WINDOWS.map((_, window) => table.layout.window(resource, window) + column);
}

function cycleColumns({ table: { layout }, resource, horizon }: Dataset, columns: number[]): number[] {
  return layout.shapes[resource]!.periods.flatMap((_, period) =>
    columns.map((column) => layout.cycle(resource, horizon, period) + column),
  );
}

/** What trees may split on: everything about the resource itself, and a few features of each other resource. */
export function treeColumns(dataset: Dataset): number[] {
  const { layout } = dataset.table;
  const ofResources = layout.shapes.flatMap((_, resource) =>
    resource === dataset.resource
      ? [...range(layout.value(resource), layout.lags + 1), ...range(layout.window(resource, 0), RICH_WIDTH)]
      : [
          ...range(layout.value(resource), 2),
          layout.window(resource, SHORT_WINDOW) + WINDOW.odds,
          layout.window(resource, LONG_WINDOW) + WINDOW.odds,
          layout.state(resource) + STATE.phaseAge,
        ],
  );
  return [...ofResources, ...cycleColumns(dataset, range(0, CYCLE.width))];
}

/** Columns that are each an estimate of the log odds of a rise. */
export function oddsColumns(dataset: Dataset): number[] {
  return [
    ...windowColumns(dataset, WINDOW.odds),
    ...cycleColumns(dataset, [CYCLE.odds, CYCLE.nearOdds, CYCLE.changeOdds]),
  ];
}

/** Columns that are each an estimate of a quantile of the change. */
export function levelColumns(dataset: Dataset, quantile: 'low' | 'median' | 'high'): number[] {
  const central = [
    ...windowColumns(dataset, WINDOW.median),
    ...cycleColumns(dataset, [CYCLE.median, CYCLE.latest, CYCLE.change]),
  ];
  return quantile === 'median' ? central : [...central, ...windowColumns(dataset, WINDOW[quantile])];
}
