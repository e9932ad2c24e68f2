import { Random } from '../core/random.js';
import { mean } from '../core/statistics.js';
import { trainLevels } from './algorithms/boosted.js';
import { type Parameters, SPECS } from './algorithms/specs.js';
import { trainDirection } from './algorithms/train-direction.js';
import { Confusion } from './confusion.js';
import { Layout } from './features/layout.js';
import { shapeOf } from './features/shape.js';
import { type Fold, foldsOf } from './folds.js';
import { type Fitted, type HorizonModel, probabilityOf } from './model.js';
import type { Algorithm, FitProgress } from './options.js';
import { sizeOf, type TrainingJob, validationFor } from './plan.js';
import { candidatesFor, combinationsFor, rowCap } from './settings.js';
import { buildTable, capRows, type Effort, type Pause, type Problem, problemOf } from './table.js';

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
  return new Training(job, pause, onProgress).run();
}

class Training {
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
      this.effort(),
    );
    const models: HorizonModel[] = [];
    for (const resource of data.resources.keys()) {
      const problems = settings.horizons.map((_, horizon) => problemOf(data, table, resource, horizon));
      const choices = await this.choose(problems);
      for (const problem of problems) models.push(await this.finalModel(problem, choices[problem.horizon]!));
    }
    return { stepSeconds: data.stepSeconds, resources: data.resources, shapes, models };
  }

  /** One algorithm for all of a resource's horizons, with hyper-parameters for each. */
  private async choose(problems: Problem[]): Promise<Choice[]> {
    const { settings, data } = this.job;
    const resource = data.resources[problems[0]!.resource]!;
    const candidates = candidatesFor(settings, resource);
    const validation = validationFor(settings, resource);
    if (!validation)
      return problems.map(() => ({
        algorithm: candidates[0]!,
        parameters: combinationsFor(settings, candidates[0]!)[0]!,
      }));
    const foldsByHorizon = problems.map((problem) => foldsOf(problem, validation, this.effort().random));
    const contenders: Required<Choice>[][] = [];
    for (const algorithm of candidates) {
      const choices = [];
      for (const folds of foldsByHorizon) choices.push(await this.search(algorithm, folds));
      contenders.push(choices);
    }
    return best(contenders, (choices) => mean(choices.map(({ macroF1 }) => macroF1)));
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
          this.effort(),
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

  private async finalModel(whole: Problem, choice: Choice): Promise<HorizonModel> {
    const { settings, data } = this.job;
    const { algorithm, parameters } = choice;
    const problem = this.capped(whole, algorithm);
    const model: HorizonModel = {
      resource: data.resources[problem.resource]!,
      horizon: settings.horizons[problem.horizon]!,
      ...choice,
      rows: problem.rows.length,
      direction: await trainDirection(algorithm, problem, parameters, this.effort()),
    };
    if (algorithm === 'boosted' && settings.levels)
      model.levels = await trainLevels(problem, parameters, this.effort());
    await this.advance();
    return model;
  }

  private capped(problem: Problem, algorithm: Algorithm): Problem {
    return capRows(problem, rowCap(this.job.settings, algorithm), this.effort().random);
  }

  /** Every model starts from the seed, so that none depends on which others are trained. */
  private effort(): Effort {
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
