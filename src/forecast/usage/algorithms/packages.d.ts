// The parts that we use of packages that ship no types.

declare module 'ml-cart' {
  export interface CartNode {
    splitColumn: number;
    splitValue: number;
    left?: CartNode;
    right?: CartNode;
    /** One row of class shares, which stops at the highest class in the leaf. */
    distribution: { columns: number; get(row: number, column: number): number };
  }

  export class DecisionTreeClassifier {
    constructor(options: { maxDepth: number; minNumSamples: number; gainThreshold: number });
    root: CartNode;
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
