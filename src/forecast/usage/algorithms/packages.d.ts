// The parts that we use of packages that ship no types.

declare module 'ml-cart' {
  export class DecisionTreeClassifier {
    constructor(options: { maxDepth: number; minNumSamples: number; gainThreshold: number });
    root: import('./package-data.js').CartNode;
    train(rows: number[][], labels: number[]): void;
  }
}

declare module 'ml-naivebayes' {
  export class GaussianNB {
    /** By class, and then by column. */
    means: number[][];
    /** By class: its log prior, and then for each column the density's factor and −2σ². */
    calculateProbabilities: [number, ...[number, number][]][];
    train(rows: number[][], labels: number[]): void;
  }
}

declare module 'ml-svm' {
  export default class SVM {
    constructor(options: {
      C: number;
      tol: number;
      maxPasses: number;
      maxIterations: number;
      kernel: 'rbf';
      kernelOptions: { sigma: number };
      whitening: boolean;
      random: () => number;
    });
    X: number[][];
    Y: number[];
    alphas: number[];
    b: number;
    train(rows: number[][], labels: number[]): void;
  }
}
