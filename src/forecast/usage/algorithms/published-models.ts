import { sigmoid } from '../boosting/losses.js';

/** A leaf's output, or a split that sends a row left when its value is below the threshold. */
export type Tree = number | [column: number, threshold: number, left: Tree, right: Tree];

/** Turns the published features into standard scores. */
export interface Scaler {
  centres: number[];
  scales: number[];
}

export interface Gaussians {
  logPrior: number;
  means: number[];
  variances: number[];
}

/** The published classifiers, taken out of the packages that trained them. */
export type PublishedDirection =
  | { kind: 'gnb'; scaler: Scaler; falls: Gaussians; rises: Gaussians }
  | { kind: 'abc'; trees: Tree[] }
  | { kind: 'rfc'; trees: Tree[] }
  | {
      kind: 'mlpc';
      scaler: Scaler;
      units: { weights: number[]; bias: number; output: number }[];
      bias: number;
    }
  | {
      kind: 'svc';
      scaler: Scaler;
      gamma: number;
      vectors: { point: number[]; weight: number }[];
      bias: number;
    };

/** An SVM gives a margin, not a probability. This slope maps a margin of 1 to about 80 %. */
const MARGIN_SLOPE = 1.5;

export function publishedProbability(model: PublishedDirection, row: Float64Array, offset: number): number {
  if (model.kind === 'abc' || model.kind === 'rfc') {
    let total = 0;
    for (const tree of model.trees) total += treeOutput(tree, row, offset);
    return model.kind === 'abc' ? sigmoid(total) : total / model.trees.length;
  }
  const scores = standardScores(model.scaler, row, offset);
  if (model.kind === 'gnb')
    return sigmoid(logLikelihood(model.rises, scores) - logLikelihood(model.falls, scores));
  let total = model.bias;
  if (model.kind === 'mlpc') {
    for (const { weights, bias, output } of model.units)
      total +=
        output *
        Math.max(
          0,
          weights.reduce((sum, weight, index) => sum + weight * scores[index]!, bias),
        );
    return sigmoid(total);
  }
  for (const { point, weight } of model.vectors) {
    let distance = 0;
    for (let index = 0; index < point.length; index++) distance += (point[index]! - scores[index]!) ** 2;
    total += weight * Math.exp(-model.gamma * distance);
  }
  return sigmoid(MARGIN_SLOPE * total);
}

export function treeOutput(tree: Tree, row: Float64Array, offset: number): number {
  let node = tree;
  while (typeof node !== 'number') node = row[offset + node[0]]! < node[1] ? node[2] : node[3];
  return node;
}

export function standardScores({ centres, scales }: Scaler, row: Float64Array, offset: number): number[] {
  return centres.map((centre, column) => (row[offset + column]! - centre) / scales[column]!);
}

/** Summed as logarithms: the package multiplies densities, which underflow on an outlier. */
function logLikelihood({ logPrior, means, variances }: Gaussians, scores: number[]): number {
  return scores.reduce(
    (total, score, column) =>
      total - ((score - means[column]!) ** 2 / variances[column]! + Math.log(variances[column]!)) / 2,
    logPrior,
  );
}
