import { boost } from '../boosting/boost.js';
import type { Booster } from '../boosting/booster.js';
import { logisticStart, quantileStart } from '../boosting/linear.js';
import { logisticLoss, quantileLoss } from '../boosting/losses.js';
import type { Direction, Levels } from '../model.js';
import { type Effort, labelsOf, type Problem } from '../table.js';
import { levelColumns, oddsColumns, treeColumns } from './boosted-columns.js';
import type { Parameters } from './specs.js';

const QUANTILES = { low: 0.1, median: 0.5, high: 0.9 } as const;

export async function train(problem: Problem, parameters: Parameters, effort: Effort): Promise<Direction> {
  const start = await logisticStart(problem, oddsColumns(problem), effort);
  const booster = await boost(
    problem,
    treeColumns(problem),
    start,
    logisticLoss(labelsOf(problem)),
    parameters,
    effort,
  );
  return { kind: 'boosted', booster };
}

export async function trainLevels(problem: Problem, parameters: Parameters, effort: Effort): Promise<Levels> {
  const targets = Float64Array.from(problem.rows, (row) => problem.changes[row]!);
  const fit = async (name: keyof typeof QUANTILES): Promise<Booster> => {
    const start = await quantileStart(problem, levelColumns(problem, name), QUANTILES[name], effort);
    return boost(
      problem,
      treeColumns(problem),
      start,
      quantileLoss(targets, QUANTILES[name]),
      parameters,
      effort,
    );
  };
  return { low: await fit('low'), median: await fit('median'), high: await fit('high') };
}
