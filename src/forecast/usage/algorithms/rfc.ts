import { RandomForestClassifier } from 'ml-random-forest';
import { type Dataset, labelsOf, stratifiedSample, type TrainingContext } from '../table.js';
import { type CartNode, plainTree, publishedRow } from './package-data.js';
import type { PublishedDirection, Tree } from './published-models.js';
import type { Parameters } from './specs.js';

/** Nodes this small are not split; it stands in for a least leaf size, which the package lacks. */
const SMALLEST_NODE = 10;

/** A random forest, grown a tree at a time so that training can pause, and each on its own sample since the package is quadratic. */
export async function train(
  dataset: Dataset,
  { trees: count, depth, featureShare, treeRows }: Parameters,
  { random, pause }: TrainingContext,
): Promise<PublishedDirection> {
  const labels = labelsOf(dataset);
  const trees: Tree[] = [];
  while (trees.length < count!) {
    const sample = [...stratifiedSample(labels.length, treeRows!, random)];
    const forest = new RandomForestClassifier({
      nEstimators: 1,
      // The package reads 1 as all the columns.
      maxFeatures: Math.max(2, Math.round(featureShare! * dataset.table.layout.publishedWidth)),
      replacement: false,
      useSampleBagging: true,
      noOOB: true,
      seed: random.below(2 ** 31),
      treeOptions: { maxDepth: depth, minNumSamples: SMALLEST_NODE, gainThreshold: 0 },
    });
    forest.train(
      sample.map((index) => publishedRow(dataset, index)),
      sample.map((index) => labels[index]!),
    );
    const [tree] = forest.estimators as unknown as [{ root: CartNode }];
    trees.push(plainTree(tree.root, forest.indexes![0]));
    await pause(Infinity);
  }
  return { kind: 'rfc', trees };
}
