import { ForerunError, messageOf } from '../../core/errors.js';
import { Random } from '../../core/random.js';
import { mean, sum } from '../../core/statistics.js';
import { trainLevels } from './algorithms/boosted.js';
import { type Parameters, SPECS } from './algorithms/specs.js';
import { Layout } from './features/layout.js';
import { shapeOf } from './features/shape.js';
import { type Fold, foldsOf } from './folds.js';
import { type Direction, type Fitted, type HorizonModel, probabilityOf } from './model.js';
import type { Algorithm, FitProgress } from './options.js';
import { sizeOf, type TrainingJob, validationFor } from './plan.js';
import { Confusion } from './scores.js';
import { candidatesFor, combinationsFor, rowCap } from './settings.js';
import {
  buildTable,
  capRows,
  type Dataset,
  datasetOf,
  labelsOf,
  type Pause,
  type TrainingContext,
} from './table.js';

interface Choice {
  algorithm: Algorithm;
  parameters: Parameters;
  macroF1?: number;
}

/** Trains one model for each resource and horizon. The result depends on the job alone. */
export function train(
  job: TrainingJob,
  pause: Pause,
  onProgress: (progress: FitProgress) => void,
): Promise<Fitted> {
  return new HorizonTraining(job, pause, onProgress).run();
}

class HorizonTraining {
  private done = 0;
  private readonly total: number;

  constructor(
    private readonly job: TrainingJob,
    private readonly pause: Pause,
    private readonly onProgress: (progress: FitProgress) => void,
  ) {
    this.total = sizeOf(job).models;
  }

  async run(): Promise<Fitted> {
    const { settings, data } = this.job;
    const rich = data.resources.some((resource) => candidatesFor(settings, resource).includes('boosted'));
    const shapes = [];
    for (const resource of data.resources.keys()) {
      await this.pause(Infinity);
      shapes.push(
        shapeOf(
          data.stretches.map((stretch) => stretch[resource]!),
          rich,
        ),
      );
    }
    const layout = new Layout(settings.lags, settings.horizons, shapes, rich);
    const table = await buildTable(
      data,
      layout,
      Math.max(SPECS.boosted.maxRows, settings.maxRows ?? 0),
      this.context(),
    );
    const models: HorizonModel[] = [];
    for (const resource of data.resources.keys()) {
      const datasets = settings.horizons.map((_, horizon) => datasetOf(data, table, resource, horizon));
      const choices = await this.choose(datasets);
      for (const dataset of datasets) models.push(await this.finalModel(dataset, choices[dataset.horizon]!));
    }
    return { stepSeconds: data.stepSeconds, resources: data.resources, shapes, models };
  }

  /** One algorithm for all of a resource's horizons, with hyper-parameters for each. */
  private async choose(datasets: Dataset[]): Promise<Choice[]> {
    const { settings, data } = this.job;
    const resource = data.resources[datasets[0]!.resource]!;
    const candidates = candidatesFor(settings, resource);
    const validation = validationFor(settings, resource);
    if (!validation)
      return datasets.map(() => ({
        algorithm: candidates[0]!,
        parameters: combinationsFor(settings, candidates[0]!)[0]!,
      }));
    const foldsByHorizon = datasets.map((dataset) => foldsOf(dataset, validation, this.context().random));
    const byAlgorithm: Required<Choice>[][] = [];
    for (const algorithm of candidates) {
      const choices = [];
      for (const folds of foldsByHorizon) choices.push(await this.search(algorithm, folds));
      byAlgorithm.push(choices);
    }
    return best(byAlgorithm, (choices) => mean(choices.map(({ macroF1 }) => macroF1)));
  }

  private async search(algorithm: Algorithm, folds: Fold[]): Promise<Required<Choice>> {
    const trials: Required<Choice>[] = [];
    for (const parameters of combinationsFor(this.job.settings, algorithm)) {
      const confusion = new Confusion();
      for (const { train, test } of folds) {
        const direction = await trainDirection(
          algorithm,
          this.capped(train, algorithm),
          parameters,
          this.context(),
        );
        const { values, layout } = test.table;
        for (const row of test.rows)
          confusion.add(probabilityOf(direction, values, row * layout.width) >= 0.5, test.changes[row]! >= 0);
        await this.advance();
      }
      trials.push({ algorithm, parameters, macroF1: confusion.macroF1 });
    }
    return best(trials, ({ macroF1 }) => macroF1);
  }

  private async finalModel(whole: Dataset, choice: Choice): Promise<HorizonModel> {
    const { settings, data } = this.job;
    const { algorithm, parameters } = choice;
    const dataset = this.capped(whole, algorithm);
    const model: HorizonModel = {
      resource: data.resources[dataset.resource]!,
      horizon: settings.horizons[dataset.horizon]!,
      ...choice,
      rows: dataset.rows.length,
      direction: await trainDirection(algorithm, dataset, parameters, this.context()),
    };
    if (algorithm === 'boosted' && settings.levels)
      model.levels = await trainLevels(dataset, parameters, this.context());
    await this.advance();
    return model;
  }

  private capped(dataset: Dataset, algorithm: Algorithm): Dataset {
    return capRows(dataset, rowCap(this.job.settings, algorithm), this.context().random);
  }

  /** Every model starts from the seed, so that none depends on which others are trained. */
  private context(): TrainingContext {
    return { random: new Random(this.job.settings.seed), pause: this.pause };
  }

  private async advance(): Promise<void> {
    this.onProgress({ done: ++this.done, total: this.total });
    await this.pause(Infinity);
  }
}

/** The first of those with the highest score. */
function best<T>(items: T[], score: (item: T) => number): T {
  return items.reduce((leader, item) => (score(item) > score(leader) ? item : leader));
}

interface AlgorithmModule {
  train(dataset: Dataset, parameters: Parameters, context: TrainingContext): Promise<Direction>;
}

const TRAINERS: Record<Exclude<Algorithm, 'trend'>, () => Promise<AlgorithmModule>> = {
  boosted: () => import('./algorithms/boosted.js'),
  gnb: () => import('./algorithms/gnb.js'),
  abc: () => import('./algorithms/abc.js'),
  rfc: () => import('./algorithms/rfc.js'),
  mlpc: () => import('./algorithms/mlpc.js'),
  svc: () => import('./algorithms/svc.js'),
};

async function trainDirection(
  algorithm: Algorithm,
  dataset: Dataset,
  parameters: Parameters,
  context: TrainingContext,
): Promise<Direction> {
  if (algorithm === 'trend')
    return { kind: 'trend', column: dataset.table.layout.value(dataset.resource) + 1 };
  const count = dataset.rows.length;
  const rises = sum(labelsOf(dataset));
  // No package can describe a class from fewer than two rows; Laplace's rule gives the answer then.
  if (Math.min(rises, count - rises) < 2) return { kind: 'constant', probability: (rises + 1) / (count + 2) };
  const trainer = await TRAINERS[algorithm]().catch((cause: unknown) => {
    throw new ForerunError('TRAINING_FAILED', `could not load ${algorithm}: ${messageOf(cause)}`, { cause });
  });
  return trainer.train(dataset, parameters, context);
}
