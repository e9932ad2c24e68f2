import { Random } from '../../core/random.js';
import { sum } from '../../core/statistics.js';
import { PUBLISHED } from './algorithms/published.js';
import { SPECS } from './algorithms/specs.js';
import { trainBoosted } from './boosting/boosted.js';
import {
  atMost,
  type Example,
  foldsOf,
  labelRows,
  type Pause,
  rowsOf,
  stratifiedSample,
  type TrainingContext,
} from './examples.js';
import { shapeOf } from './features/features.js';
import type { TrainingData } from './history.js';
import { type Direction, type Fitted, type HorizonModel, probabilityOf } from './model.js';
import type { FitProgress, SearchOptions } from './options.js';
import { Tally } from './scores.js';
import { type Candidate, planFor, rowCap, type Settings } from './settings.js';

/** All that a training needs, as data that can be sent to a thread. */
export interface TrainingJob {
  settings: Settings;
  data: TrainingData;
}

/** A model's context, less the generator that each fit starts afresh. */
type Problem = Omit<TrainingContext, 'random'> & { examples: Example[] };

type Trial = Candidate & { horizon: number; macroF1?: number };

/** Trains one model for each resource and horizon. The result depends on the job alone. */
export async function train(
  { settings, data }: TrainingJob,
  pause: Pause,
  onProgress: (progress: FitProgress) => void,
): Promise<Fitted> {
  const { lags, horizons, seed, maxRows = 0 } = settings;
  const { resources, stretches, stepSeconds } = data;
  const plans = resources.map((resource) => planFor(settings, resource));
  const fits = plans.map(
    ({ candidates, validation }) => 1 + (validation ? validation.folds * candidates.length : 0),
  );
  let done = 0;
  const advance = async (): Promise<void> => {
    onProgress({ done: ++done, total: horizons.length * sum(fits) });
    await pause();
  };

  const rich = plans.some(({ candidates }) => candidates.some(({ algorithm }) => algorithm === 'boosted'));
  const shapes = [];
  for (const resource of resources.keys()) {
    await pause();
    const columns = stretches.map((stretch) => stretch[resource]!);
    shapes.push(shapeOf(columns, rich));
  }
  const layout = { lags, horizons, shapes, rich };
  const indexes = stratifiedSample(data.count, Math.max(SPECS.boosted.maxRows, maxRows), new Random(seed));
  const rows = await rowsOf(stretches, indexes, layout, pause);

  const models: HorizonModel[] = [];
  for (const [resource, { candidates, validation }] of plans.entries()) {
    const problemAt = (horizon: number): Problem => {
      const examples = labelRows(rows, data, resource, horizon);
      return { layout, resource, horizon, pause, examples };
    };
    const trials: Trial[] = [];
    for (const horizon of horizons) {
      if (!validation) trials.push({ ...candidates[0]!, horizon });
      else
        trials.push(...(await crossValidate(settings, candidates, validation, problemAt(horizon), advance)));
    }
    for (const choice of bestOf(trials, horizons)) {
      const model = await fit(settings, choice, problemAt(choice.horizon));
      models.push({ resource: resources[resource]!, ...choice, ...model });
      await advance();
    }
  }
  return { stepSeconds, resources, shapes, models };
}

async function crossValidate(
  settings: Settings,
  candidates: Candidate[],
  validation: Required<SearchOptions>,
  problem: Problem,
  advance: () => Promise<void>,
): Promise<Trial[]> {
  const { examples, horizon } = problem;
  const folds = foldsOf(examples, horizon, validation, new Random(settings.seed));
  const directionOnly = { ...settings, levels: false };
  const trials: Trial[] = [];
  for (const candidate of candidates) {
    const tally = new Tally();
    for (const { train, test } of folds) {
      const { direction } = await fit(directionOnly, candidate, { ...problem, examples: train });
      for (const { features, change } of test)
        tally.add({ probability: probabilityOf(direction, features) }, 0, change);
      await advance();
    }
    trials.push({ ...candidate, horizon, macroF1: tally.score().macroF1 });
  }
  return trials;
}

/** One algorithm for all of a resource's horizons, with its best hyper-parameters for each. Of equals, the first wins. */
function bestOf(trials: Trial[], horizons: number[]): Trial[] {
  const ranked = trials.toSorted((one, other) => other.macroF1! - one.macroF1! || 0);
  const byAlgorithm = [...new Set(trials.map(({ algorithm }) => algorithm))].map((algorithm) =>
    horizons.map((horizon) =>
      ranked.find((each) => each.algorithm === algorithm && each.horizon === horizon)!,
    ),
  );
  const total = (choices: Trial[]): number => sum(choices.map(({ macroF1 }) => macroF1!));
  return byAlgorithm.reduce((leader, choices) => (total(choices) > total(leader) ? choices : leader));
}

/** Every model starts from the seed, so that none depends on which others are trained. */
async function fit(
  settings: Settings,
  { algorithm, parameters }: Candidate,
  problem: Problem,
): Promise<Pick<HorizonModel, 'rows' | 'direction' | 'levels'>> {
  const examples = atMost(rowCap(settings, algorithm), problem.examples, new Random(settings.seed));
  const context = { ...problem, random: new Random(settings.seed) };
  const rows = examples.length;
  if (algorithm === 'trend')
    return { rows, direction: { kind: 'trend', column: problem.resource * (settings.lags + 1) + 1 } };
  const rises = sum(examples.map(({ label }) => label));
  // No package can describe a class from fewer than two rows; Laplace's rule gives the answer then.
  const constant: Direction | undefined =
    Math.min(rises, rows - rises) < 2
      ? { kind: 'constant', probability: (rises + 1) / (rows + 2) }
      : undefined;
  if (algorithm !== 'boosted')
    return { rows, direction: constant ?? (await PUBLISHED[algorithm](examples, parameters, context)) };
  const { booster, levels } = await trainBoosted(examples, parameters, context, settings.levels);
  return { rows, direction: constant ?? { kind: 'boosted', booster }, levels };
}
