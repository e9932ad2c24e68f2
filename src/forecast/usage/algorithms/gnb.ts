import { GaussianNB } from 'ml-naivebayes';
import { type Dataset, labelsOf, type TrainingContext } from '../table.js';
import { standardised } from './package-data.js';
import type { Gaussians, PublishedDirection } from './published-models.js';
import type { Parameters } from './specs.js';

/** Gaussian naive Bayes. The variance floor is a share of each column's own variance, so units do not matter. */
export async function train(
  dataset: Dataset,
  { varianceFloor }: Parameters,
  { pause }: TrainingContext,
): Promise<PublishedDirection> {
  const { scaler, points } = await standardised(dataset, pause);
  const bayes = new GaussianNB();
  bayes.train(points, [...labelsOf(dataset)]);
  const gaussians = (label: number): Gaussians => {
    const [logPrior, ...terms] = bayes.calculateProbabilities[label]!;
    // The package's deviation of equal values can round to the root of a negative number.
    return {
      logPrior,
      means: bayes.means[label]!,
      variances: terms.map(([, term]) => (-term / 2 || 0) + varianceFloor!),
    };
  };
  return { kind: 'gnb', scaler, falls: gaussians(0), rises: gaussians(1) };
}
