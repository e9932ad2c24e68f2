import { boost } from '../boosting/boost.js';
import { type Booster, scaleBooster } from '../boosting/booster.js';
import { logisticStart, quantileStart } from '../boosting/linear.js';
import { logisticLoss, quantileLoss } from '../boosting/losses.js';
import type { Direction, Levels } from '../model.js';
import { type Effort, labelsOf, type Problem } from '../table.js';
import { levelColumns, oddsColumns, treeColumns } from './boosted-columns.js';
import { confidenceOn, rehearsalOf, wideningOn } from './calibration.js';
import type { Parameters } from './specs.js';

const QUANTILES = { low: 0.1, median: 0.5, high: 0.9 } as const;

export async function train(problem: Problem, parameters: Parameters, effort: Effort): Promise<Direction> {
  const booster = await directionBooster(problem, parameters, effort);
  const rehearsal = rehearsalOf(problem);
  if (!rehearsal) return { kind: 'boosted', booster };
  const confidence = confidenceOn(
    rehearsal.test,
    await directionBooster(rehearsal.train, parameters, effort),
  );
  return { kind: 'boosted', booster: scaleBooster(booster, confidence) };
}

export async function trainLevels(problem: Problem, parameters: Parameters, effort: Effort): Promise<Levels> {
  const levels = await levelBoosters(problem, parameters, effort);
  const rehearsal = rehearsalOf(problem);
  if (!rehearsal) return levels;
  return {
    ...levels,
    widening: wideningOn(rehearsal.test, await levelBoosters(rehearsal.train, parameters, effort)),
  };
}

async function directionBooster(problem: Problem, parameters: Parameters, effort: Effort): Promise<Booster> {
  const start = await logisticStart(problem, oddsColumns(problem), effort);
  return boost(problem, treeColumns(problem), start, logisticLoss(labelsOf(problem)), parameters, effort);
}

async function levelBoosters(problem: Problem, parameters: Parameters, effort: Effort): Promise<Levels> {
  const targets = new Float64Array(problem.rows.length).map(
    (_, index) => problem.changes[problem.rows[index]!]!,
  );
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
  return { low: await fit('low'), median: await fit('median'), high: await fit('high'), widening: 1 };
}
