import { ForerunError } from '../core/errors.js';
import type { Random } from '../core/random.js';
import type { SearchOptions } from './options.js';
import { LEAST_ROWS } from './settings.js';
import { type Problem, splitByTime } from './table.js';

export interface Fold {
  train: Problem;
  test: Problem;
}

export function foldsOf(
  problem: Problem,
  { folds, split }: Required<Omit<SearchOptions, 'grid'>>,
  random: Random,
): Fold[] {
  const all = split === 'time' ? timeFolds(problem, folds) : stratifiedFolds(problem, folds, random);
  if (all.every(({ train, test }) => train.rows.length >= LEAST_ROWS && test.rows.length > 0)) return all;
  const horizon = problem.table.layout.horizons[problem.horizon]!;
  const needed =
    horizon + (split === 'time' ? (folds + 1) * (horizon + LEAST_ROWS + 1) : 2 * LEAST_ROWS + folds);
  throw new ForerunError(
    'NOT_ENOUGH_DATA',
    `${folds} folds at horizon ${horizon} need about ${needed} samples: give more, or use fewer folds or shorter horizons`,
  );
}

/** Equal blocks; each but the first is tested after training on those before it, less one horizon. */
function timeFolds(problem: Problem, folds: number): Fold[] {
  const edge = (block: number): number => Math.floor((block * problem.rows.length) / (folds + 1));
  return Array.from({ length: folds }, (_, fold) => splitByTime(problem, edge(fold + 1), edge(fold + 2)));
}

/** Each class is shuffled and dealt out, so that every fold has the same balance. */
function stratifiedFolds(problem: Problem, folds: number, random: Random): Fold[] {
  const { rows, changes } = problem;
  const foldOfRow = new Uint8Array(changes.length);
  let dealt = 0;
  for (const rose of [true, false])
    for (const row of random.shuffle(rows.filter((each) => changes[each]! >= 0 === rose)))
      foldOfRow[row] = dealt++ % folds;
  return Array.from({ length: folds }, (_, fold) => ({
    train: { ...problem, rows: rows.filter((row) => foldOfRow[row] !== fold) },
    test: { ...problem, rows: rows.filter((row) => foldOfRow[row] === fold) },
  }));
}
