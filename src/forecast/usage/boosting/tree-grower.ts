/** Bins to a feature; a power of two. */
export const BINS = 32;

/** The L2 penalty on a leaf's value, which shrinks leaves with few rows. */
export const LEAF_PENALTY = 5;
/** A smaller gain is rounding error. */
const LEAST_GAIN = 1e-9;

/**
 * Grows complete trees on binned rows from histograms of the loss's gradient and Hessian. Only the smaller
 * child of a split is counted; its sibling's histogram is the parent's minus that one. A tree costs O(rows × features × depth).
 */
export class TreeGrower {
  /** By row of `bins`: the negative gradient and the second derivative of the loss. */
  readonly gradients: Float64Array;
  readonly hessians: Float64Array;
  /** The latest tree's inner nodes in heap order. A row goes right when its bin exceeds the split's. */
  readonly splitFeatures: Int32Array;
  readonly splitBins: Int32Array;
  /** Leaf `n` of the latest tree holds the rows from `leafStarts[n]` to `leafStarts[n + 1]`. */
  readonly leafStarts: Int32Array;
  private readonly histograms: Float64Array[];
  private readonly spare: Int32Array;
  private rows: Int32Array = new Int32Array();
  private features: Int32Array = new Int32Array();

  /** `bins` holds `width` features for each row. A leaf needs `leastHessian` in all. */
  constructor(
    private readonly bins: Uint8Array,
    private readonly width: number,
    private readonly depth: number,
    private readonly leastHessian: number,
  ) {
    const count = bins.length / width;
    const inner = (1 << depth) - 1;
    this.gradients = new Float64Array(count);
    this.hessians = new Float64Array(count);
    this.splitFeatures = new Int32Array(inner);
    this.splitBins = new Int32Array(inner);
    this.leafStarts = new Int32Array(inner + 2);
    this.histograms = Array.from({ length: depth }, () => new Float64Array(width * BINS * 2));
    this.spare = new Int32Array(count);
  }

  /** Grows a tree on some rows and features, and reorders `rows` by leaf. */
  grow(rows: Int32Array, features: Int32Array): void {
    this.rows = rows;
    this.features = features;
    this.count(this.histograms[0]!, 0, rows.length);
    this.branch(0, 0, this.histograms[0]!, 0, rows.length);
    this.leafStarts[1 << this.depth] = rows.length;
  }

  /** Adds the latest tree's output, given its leaves, to every row's score. */
  addTo(scores: Float64Array, leaves: Float32Array): void {
    const { bins, width, depth, splitFeatures, splitBins } = this;
    const inner = splitBins.length;
    for (let row = 0; row < scores.length; row++) {
      let node = 0;
      for (let level = 0; level < depth; level++)
        node = 2 * node + 1 + +(bins[row * width + splitFeatures[node]!]! > splitBins[node]!);
      scores[row]! += leaves[node - inner]!;
    }
  }

  private branch(node: number, level: number, histogram: Float64Array, start: number, end: number): void {
    this.chooseSplit(node, histogram);
    const middle = this.partition(node, start, end);
    const left = 2 * node + 1;
    if (level + 1 === this.depth) {
      this.leafStarts[left - this.splitBins.length] = start;
      this.leafStarts[left - this.splitBins.length + 1] = middle;
      return;
    }
    const smaller = this.histograms[level + 1]!;
    const leftIsSmaller = middle - start <= end - middle;
    this.count(smaller, leftIsSmaller ? start : middle, leftIsSmaller ? middle : end);
    const cells = this.features.length * BINS * 2;
    for (let cell = 0; cell < cells; cell++) histogram[cell]! -= smaller[cell]!;
    // The smaller child goes first, since the larger one's descendants will reuse its histogram.
    if (leftIsSmaller) this.branch(left, level + 1, smaller, start, middle);
    this.branch(left + 1, level + 1, leftIsSmaller ? histogram : smaller, middle, end);
    if (!leftIsSmaller) this.branch(left, level + 1, histogram, start, middle);
  }

  private count(histogram: Float64Array, start: number, end: number): void {
    const { bins, width, rows, features, gradients, hessians } = this;
    const featureCount = features.length;
    histogram.fill(0, 0, featureCount * BINS * 2);
    for (let index = start; index < end; index++) {
      const row = rows[index]!;
      const gradient = gradients[row]!;
      const hessian = hessians[row]!;
      const first = row * width;
      for (let feature = 0; feature < featureCount; feature++) {
        const cell = (feature * BINS + bins[first + features[feature]!]!) << 1;
        histogram[cell]! += gradient;
        histogram[cell + 1]! += hessian;
      }
    }
  }

  /** With no split worth making, every row goes left. */
  private chooseSplit(node: number, histogram: Float64Array): void {
    const { features, leastHessian } = this;
    let gradient = 0;
    let hessian = 0;
    for (let cell = 0; cell < BINS * 2; cell += 2) {
      gradient += histogram[cell]!;
      hessian += histogram[cell + 1]!;
    }
    let best = (gradient * gradient) / (hessian + LEAF_PENALTY) + LEAST_GAIN;
    this.splitFeatures[node] = 0;
    this.splitBins[node] = BINS - 1;
    if (hessian < 2 * leastHessian) return;
    for (let feature = 0; feature < features.length; feature++) {
      let leftGradient = 0;
      let leftHessian = 0;
      for (let bin = 0, cell = feature * BINS * 2; bin < BINS - 1; bin++, cell += 2) {
        leftGradient += histogram[cell]!;
        leftHessian += histogram[cell + 1]!;
        if (leftHessian < leastHessian) continue;
        const rightHessian = hessian - leftHessian;
        if (rightHessian < leastHessian) break;
        const rightGradient = gradient - leftGradient;
        const gain =
          (leftGradient * leftGradient) / (leftHessian + LEAF_PENALTY) +
          (rightGradient * rightGradient) / (rightHessian + LEAF_PENALTY);
        if (gain <= best) continue;
        best = gain;
        this.splitFeatures[node] = features[feature]!;
        this.splitBins[node] = bin;
      }
    }
  }

  /** Stable, so that rows stay in memory order. */
  private partition(node: number, start: number, end: number): number {
    const { bins, width, rows, spare } = this;
    const feature = this.splitFeatures[node]!;
    const split = this.splitBins[node]!;
    let lefts = start;
    let rights = 0;
    for (let index = start; index < end; index++) {
      const row = rows[index]!;
      const goesRight = +(bins[row * width + feature]! > split);
      rows[lefts] = spare[rights] = row;
      rights += goesRight;
      lefts += 1 - goesRight;
    }
    rows.set(spare.subarray(0, rights), lefts);
    return lefts;
  }
}
