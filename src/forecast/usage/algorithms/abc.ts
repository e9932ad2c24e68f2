import { DecisionTreeClassifier } from 'ml-cart';
import type { Random } from '../../../core/random.js';
import { clamp, sum } from '../../../core/statistics.js';
import { type Dataset, labelsOf, type TrainingContext } from '../table.js';
import { plainTree, publishedRow } from './package-data.js';
import { type PublishedDirection, type Tree, treeOutput } from './published-models.js';
import type { Parameters } from './specs.js';

/** Keeps the vote of a stump that makes no error finite. */
const LEAST_ERROR = 1e-6;

/**
 * Discrete AdaBoost (Freund and Schapire, 1997) on stumps. ml-cart takes no weights and is quadratic, so each
 * stump is grown on a small sample drawn by weight, and then judged on all the rows.
 */
export async function train(
  dataset: Dataset,
  { trees: rounds, learningRate, treeRows }: Parameters,
  { random, pause }: TrainingContext,
): Promise<PublishedDirection> {
  const { rows, table } = dataset;
  const labels = labelsOf(dataset);
  const weights = new Float64Array(rows.length).fill(1 / rows.length);
  const trees: Tree[] = [];
  for (let round = 0; round < rounds!; round++) {
    const sample = drawByWeight(weights, treeRows!, random);
    // The package searches a leaf for splits before it checks the depth, unless the leaf is under minNumSamples.
    const cart = new DecisionTreeClassifier({
      maxDepth: 1,
      minNumSamples: sample.length - 1,
      gainThreshold: 0,
    });
    cart.train(
      sample.map((index) => publishedRow(dataset, index)),
      sample.map((index) => labels[index]!),
    );
    const stump = plainTree(cart.root);
    const wrong = weights.map(
      (_, index) =>
        +(+(treeOutput(stump, table.values, rows[index]! * table.layout.width) >= 0.5) !== labels[index]),
    );
    const error = clamp(
      sum(wrong.map((isWrong, index) => isWrong * weights[index]!)),
      LEAST_ERROR,
      1 - LEAST_ERROR,
    );
    const vote = learningRate! * Math.log((1 - error) / error);
    trees.push(voting(stump, vote));
    if (error === LEAST_ERROR) break;
    for (let index = 0; index < weights.length; index++) weights[index]! *= Math.exp(vote * wrong[index]!);
    const total = sum(weights);
    for (let index = 0; index < weights.length; index++) weights[index]! /= total;
    await pause(Infinity);
  }
  return { kind: 'abc', trees };
}

/** Stratified resampling of weights that sum to one: it has less noise than independent draws. */
function drawByWeight(weights: Float64Array, count: number, random: Random): number[] {
  const drawn: number[] = [];
  let index = 0;
  let covered = weights[0]!;
  for (let draw = 0; draw < count; draw++) {
    const point = (draw + random.next()) / count;
    while (covered < point && index < weights.length - 1) covered += weights[++index]!;
    drawn.push(index);
  }
  return drawn;
}

/** The tree with each leaf replaced by its weighted vote for or against a rise. */
function voting(tree: Tree, vote: number): Tree {
  if (typeof tree === 'number') return tree >= 0.5 ? vote : -vote;
  return [tree[0], tree[1], voting(tree[2], vote), voting(tree[3], vote)];
}
