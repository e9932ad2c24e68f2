import type { Resource } from '../../core/sample.js';
import { type PublishedDirection, publishedProbability } from './algorithms/published-models.js';
import { type Booster, boosterOutput } from './boosting/booster.js';
import { sigmoid } from './boosting/losses.js';
import { Layout, type Shape } from './features/layout.js';
import type { Level } from './forecast.js';
import type { HorizonModelSummary } from './options.js';
import type { Settings } from './settings.js';

/** A trained answer to "will use rise?", as plain data, so that forecasting needs no training package. */
export type Direction =
  | { kind: 'constant'; probability: number }
  | { kind: 'trend'; column: number }
  | { kind: 'boosted'; booster: Booster }
  | PublishedDirection;

/** Models of the 10, 50 and 90 % quantiles of the change in use. */
export interface Levels {
  low: Booster;
  median: Booster;
  high: Booster;
  /** What the distances from the median to the other two are multiplied by. */
  widening: number;
}

export interface HorizonModel extends HorizonModelSummary {
  direction: Direction;
  levels?: Levels;
}

/** Everything that a training yields. Never changed afterwards. */
export interface Fitted {
  stepSeconds: number;
  resources: Resource[];
  shapes: Shape[];
  /** By resource and then by horizon. */
  models: HorizonModel[];
}

export function layoutOf({ lags, horizons }: Settings, { shapes, models }: Fitted): Layout {
  return new Layout(
    lags,
    horizons,
    shapes,
    models.some(({ algorithm }) => algorithm === 'boosted'),
  );
}

export function probabilityOf(direction: Direction, row: Float64Array, offset: number): number {
  switch (direction.kind) {
    case 'constant':
      return direction.probability;
    case 'trend':
      return row[offset + direction.column]! > 0 ? 1 : 0;
    case 'boosted':
      return sigmoid(boosterOutput(direction.booster, row, offset));
    default:
      return publishedProbability(direction, row, offset);
  }
}

export function levelOf(levels: Levels, current: number, row: Float64Array, offset: number): Level {
  const change = boosterOutput(levels.median, row, offset);
  const below = Math.max(0, change - boosterOutput(levels.low, row, offset));
  const above = Math.max(0, boosterOutput(levels.high, row, offset) - change);
  const median = current + change;
  return {
    low: Math.max(0, median - levels.widening * below),
    median: Math.max(0, median),
    high: Math.max(0, median + levels.widening * above),
  };
}
