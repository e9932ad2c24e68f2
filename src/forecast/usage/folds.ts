import { ForerunError } from '../../core/errors.js';
import type { Random } from '../../core/random.js';
import type { SearchOptions } from './options.js';
import { LEAST_ROWS } from './settings.js';
import { type Dataset, splitByTime } from './table.js';

export interface Fold {
  train: Dataset;
  test: Dataset;
}

export function foldsOf(
  dataset: Dataset,
  { folds, split }: Required<Omit<SearchOptions, 'grid'>>,
  random: Random,
): Fold[] {
  const all = split === 'time' ? timeFolds(dataset, folds) : stratifiedFolds(dataset, folds, random);
  if (all.every(({ train, test }) => train.rows.length >= LEAST_ROWS && test.rows.length > 0)) return all;
  const horizon = dataset.table.layout.horizons[dataset.horizon]!;
  const needed =
    horizon + (split === 'time' ? (folds + 1) * (horizon + LEAST_ROWS + 1) : 2 * LEAST_ROWS + folds);
  throw new ForerunError(
    'NOT_ENOUGH_DATA',
    `${folds} folds at horizon ${horizon} need about ${needed} samples: give more, or use fewer folds or shorter horizons`,
  );
}

/** Cuts the rows into equal blocks. Each but the first is tested after training on the earlier ones, with a gap of one horizon. */
function timeFolds(dataset: Dataset, folds: number): Fold[] {
  const edge = (block: number): number => Math.floor((block * dataset.rows.length) / (folds + 1));
  return Array.from({ length: folds }, (_, fold) => splitByTime(dataset, edge(fold + 1), edge(fold + 2)));
}

/** Each class is shuffled and dealt out, so that every fold has the same balance. */
function stratifiedFolds(dataset: Dataset, folds: number, random: Random): Fold[] {
  const { rows, changes } = dataset;
  const foldOfRow = new Uint8Array(changes.length);
  let dealt = 0;
  for (const rose of [true, false])
    for (const row of random.shuffle(rows.filter((each) => changes[each]! >= 0 === rose)))
      foldOfRow[row] = dealt++ % folds;
  return Array.from({ length: folds }, (_, fold) => ({
    train: { ...dataset, rows: rows.filter((row) => foldOfRow[row] !== fold) },
    test: { ...dataset, rows: rows.filter((row) => foldOfRow[row] === fold) },
  }));
}
