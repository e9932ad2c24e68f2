import type { Algorithm } from '../options.js';

export type Parameters = Record<string, number>;

interface ParameterSpec {
  value: number;
  least: number;
  most: number;
  whole?: true;
  /** What a search tries by default. */
  grid?: number[];
}

interface AlgorithmSpec {
  /** The default cap on training rows. */
  maxRows: number;
  /** The highest cap that an option can set. */
  mostRows?: number;
  parameters: Record<string, ParameterSpec>;
  /** Rough CPU seconds for one model with default parameters: enough to tell long training from short. */
  seconds(rows: number): number;
}

/** What is known of each algorithm without loading it. */
export const SPECS: Record<Algorithm, AlgorithmSpec> = {
  boosted: {
    maxRows: 200_000,
    parameters: {
      trees: { value: 40, least: 0, most: 5000, whole: true, grid: [15, 40, 100] },
      depth: { value: 4, least: 1, most: 8, whole: true, grid: [2, 4, 6] },
      learningRate: { value: 0.1, least: 1e-4, most: 1 },
    },
    seconds: (rows) => 0.02 + rows * 5e-5,
  },
  gnb: {
    maxRows: 200_000,
    parameters: { varianceFloor: { value: 1e-9, least: 1e-15, most: 1, grid: [1e-9, 1e-6, 1e-3] } },
    seconds: (rows) => rows * 2e-6,
  },
  abc: {
    maxRows: 2000,
    parameters: {
      trees: { value: 50, least: 1, most: 5000, whole: true, grid: [20, 50] },
      learningRate: { value: 1, least: 1e-4, most: 2, grid: [0.5, 1] },
      treeRows: { value: 200, least: 20, most: 4000, whole: true },
    },
    seconds: () => 1,
  },
  rfc: {
    maxRows: 2000,
    parameters: {
      trees: { value: 50, least: 1, most: 5000, whole: true },
      depth: { value: 6, least: 1, most: 30, whole: true, grid: [4, 8] },
      featureShare: { value: 0.6, least: 0.01, most: 1, grid: [0.5, 0.8] },
      treeRows: { value: 250, least: 20, most: 4000, whole: true },
    },
    seconds: () => 2,
  },
  mlpc: {
    maxRows: 200_000,
    parameters: {
      units: { value: 32, least: 1, most: 1024, whole: true, grid: [8, 32] },
      steps: { value: 300, least: 1, most: 1e6, whole: true },
      learningRate: { value: 0.01, least: 1e-6, most: 1, grid: [0.003, 0.01] },
    },
    seconds: () => 2,
  },
  svc: {
    maxRows: 1000,
    // The package holds the whole kernel matrix: 200 MB here.
    mostRows: 5000,
    parameters: {
      c: { value: 1, least: 0.01, most: 1e6, grid: [0.3, 1, 3] },
      gamma: { value: 1, least: 1e-6, most: 1e6, grid: [0.3, 1] },
      iterations: { value: 30, least: 1, most: 1e6, whole: true },
    },
    seconds: (rows) => 1e-6 * rows ** 2,
  },
  trend: { maxRows: 200_000, parameters: {}, seconds: () => 0 },
};

export const ALGORITHMS = Object.keys(SPECS) as Algorithm[];
