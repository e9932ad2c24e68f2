import { type Check, checkCount, checkNonNegative } from '../../../core/checks.js';
import { fields, list, where } from '../../../core/shapes.js';
import { ADJUSTED_BLEND, type AdjustedBlend, newAdjustedBlend } from './adjusted-blend.js';
import { type Effects, EFFECTS } from './effects.js';
import { type Column, COLUMNS } from './examples.js';
import { type Remembered, REMEMBERED } from './memory.js';
import { newSimilarRuns, SIMILAR_RUNS, type SimilarRuns } from './similar-runs.js';

/** What is known of a job's labels and limits. */
export interface LabelState {
  /** Runs learnt since the first with labels or a limit. */
  runs: number;
  columns: Column[];
  /** For each column, the standard deviation in log time to allow for a value never seen. */
  novelty: number[];
  /** The same for runs that are predicted while earlier ones are still running. */
  overlapDeviation: number;
  /** Oldest first. */
  memory: Remembered[];
  effects: Effects;
  /** The run after which the effects were last fitted, and how many fits may be made before they are due. */
  fittedAt: number;
  spareFits: number;
  adjusted: AdjustedBlend;
  similar: SimilarRuns;
}

export const MOST_SPARE_FITS = 16;

export const LABEL_STATE: Check<LabelState> = where(
  fields<LabelState>({
    runs: checkCount,
    columns: COLUMNS,
    novelty: list(checkNonNegative),
    overlapDeviation: checkNonNegative,
    memory: list(REMEMBERED),
    effects: EFFECTS,
    fittedAt: checkCount,
    spareFits: checkNonNegative,
    adjusted: ADJUSTED_BLEND,
    similar: SIMILAR_RUNS,
  }),
  'labels, runs and effects that belong together',
  ({ columns, memory, effects, adjusted }) =>
    adjusted.runs.length <= memory.length &&
    effects.terms.every((term) => term.columns.every((column) => column < columns.length)),
);

export function newLabelState(): LabelState {
  return {
    runs: 0,
    columns: [],
    novelty: [],
    overlapDeviation: 0,
    memory: [],
    effects: { terms: [], noise: 1, sizeSlope: 0 },
    fittedAt: 0,
    spareFits: MOST_SPARE_FITS,
    adjusted: newAdjustedBlend(),
    similar: newSimilarRuns(),
  };
}
