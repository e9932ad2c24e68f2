import { boost } from '../boosting/boost.js';
import { type Booster, scaleBooster } from '../boosting/booster.js';
import { logisticStart, quantileStart } from '../boosting/linear.js';
import { logisticLoss, quantileLoss } from '../boosting/losses.js';
import type { Direction, Levels } from '../model.js';
import { type TrainingContext, labelsOf, type Dataset } from '../table.js';
import { levelColumns, oddsColumns, treeColumns } from './boosted-columns.js';
import { logOddsScale, holdoutOf, rangeScale } from './calibration.js';
import type { Parameters } from './specs.js';

const QUANTILES = { low: 0.1, median: 0.5, high: 0.9 } as const;

export async function train(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Direction> {
  const booster = await directionBooster(dataset, parameters, context);
  const holdout = holdoutOf(dataset);
  if (!holdout) return { kind: 'boosted', booster };
  const scale = logOddsScale(holdout.test, await directionBooster(holdout.train, parameters, context));
  return { kind: 'boosted', booster: scaleBooster(booster, scale) };
}

export async function trainLevels(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Levels> {
  const levels = await levelBoosters(dataset, parameters, context);
  const holdout = holdoutOf(dataset);
  if (!holdout) return levels;
  return {
    ...levels,
    widening: rangeScale(holdout.test, await levelBoosters(holdout.train, parameters, context)),
  };
}

async function directionBooster(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Booster> {
  const start = await logisticStart(dataset, oddsColumns(dataset), context);
  return boost(dataset, treeColumns(dataset), start, logisticLoss(labelsOf(dataset)), parameters, context);
}

async function levelBoosters(
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Levels> {
  const targets = new Float64Array(dataset.rows.length).map(
    (_, index) => dataset.changes[dataset.rows[index]!]!,
  );
  const fit = async (name: keyof typeof QUANTILES): Promise<Booster> => {
    const start = await quantileStart(dataset, levelColumns(dataset, name), QUANTILES[name], context);
    return boost(
      dataset,
      treeColumns(dataset),
      start,
      quantileLoss(targets, QUANTILES[name]),
      parameters,
      context,
    );
  };
  return { low: await fit('low'), median: await fit('median'), high: await fit('high'), widening: 1 };
}
