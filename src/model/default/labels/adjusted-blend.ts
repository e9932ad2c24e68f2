import { type Check, checkFinite, checkNonNegative } from '../../../core/checks.js';
import { checkTuple, type Tuple } from '../../../core/run.js';
import { checkedBy, fields, list, nullable } from '../../../core/shapes.js';
import { mean, median } from '../../../core/statistics.js';
import { Blend } from '../blend.js';
import { secondsOf } from './distribution.js';
import { type Effects, totalEffect } from './effects.js';
import { type Query, rounded } from './examples.js';

/**
 * A second blend, which learns times with the labels' effects divided out. It sees what is left: size, hosts,
 * contention and drift. When the effects change much it is built anew from the latest runs.
 */
export interface AdjustedBlend {
  /** Null while no label bears on the time. */
  blend: Blend | null;
  /** The latest runs without their labels, and the log factor that each was divided by if the blend learnt it. */
  runs: { run: Tuple; offset: number | null }[];
  /** Taken off the sum of effects, whose constant part differs from fit to fit. */
  anchor: number;
  /** How many runs may be learnt again, which bounds the cost of building anew. */
  credit: number;
}

export const ADJUSTED_BLEND: Check<AdjustedBlend> = fields({
  blend: nullable(checkedBy((json: unknown) => Blend.fromJSON(json))),
  runs: list(fields({ run: checkedBy(checkTuple), offset: nullable(checkFinite) })),
  anchor: checkFinite,
  credit: checkNonNegative,
});

const MOST_RUNS = 96;
const MOST_SIGNALS = 32;
const MOST_CREDIT = 6 * MOST_RUNS;
const CREDIT_PER_RUN = 0.5;
/** In units of the noise: the error in an effect at which a run is left out, and the mean change that is too much. */
const MOST_EFFECT_ERROR = 2;
const MOST_CHANGE = 0.4;

export function newAdjustedBlend(): AdjustedBlend {
  return { blend: null, runs: [], anchor: 0, credit: MOST_CREDIT };
}

/** Keeps a run, and teaches it to the blend if there is one. */
export function addRun(adjusted: AdjustedBlend, tuple: Tuple, query: Query, effects: Effects): void {
  const { seconds, outcome, time, host, size, probe, execution } = tuple;
  const signals = tuple.signals && Object.fromEntries(Object.entries(tuple.signals).slice(0, MOST_SIGNALS));
  const run = { seconds, outcome, time, host, size, probe, signals, execution };
  if (adjusted.runs.push({ run, offset: teach(adjusted, run, query, effects) }) > MOST_RUNS)
    adjusted.runs.shift();
  adjusted.credit = Math.min(adjusted.credit + CREDIT_PER_RUN, MOST_CREDIT);
}

/** Brings the blend in line with new effects. The last of `queries` belong to the runs that are kept. */
export function followEffects(adjusted: AdjustedBlend, queries: readonly Query[], effects: Effects): void {
  const { runs } = adjusted;
  const own = queries.slice(-runs.length);
  if (effects.terms.length === 0) {
    adjusted.blend = null;
    return;
  }
  if (adjusted.blend) {
    const changes = runs.flatMap(({ offset }, index) =>
      offset === null ? [] : totalEffect(effects, own[index]!).effect - offset,
    );
    const anchor = (adjusted.anchor = changes.length > 0 ? rounded(median(changes)) : 0);
    const change = mean(changes.map((each) => Math.abs(each - anchor)));
    if (2 * changes.length > runs.length && change < MOST_CHANGE * effects.noise) return;
  }
  if (adjusted.credit < runs.length) return;
  adjusted.credit -= runs.length;
  adjusted.blend = new Blend();
  adjusted.anchor = 0;
  runs.forEach((kept, index) => (kept.offset = teach(adjusted, kept.run, own[index]!, effects)));
}

function teach({ blend, anchor }: AdjustedBlend, run: Tuple, query: Query, effects: Effects): number | null {
  const { effect, error } = totalEffect(effects, query);
  if (!blend || error > MOST_EFFECT_ERROR * effects.noise) return null;
  const offset = rounded(effect - anchor);
  void blend.learn({ ...run, seconds: secondsOf(Math.log(run.seconds) - offset) });
  return offset;
}
