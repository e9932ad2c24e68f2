import { type Conditions, succeeded, type Tuple } from '../../../core/run.js';
import { median } from '../../../core/statistics.js';
import type { Prediction } from '../../prediction.js';
import { addRun, followEffects } from './adjusted-blend.js';
import { columnsOf, keyOf, totalEffect } from './effects.js';
import { estimateByBlends, estimateByNeighbours } from './estimate.js';
import { assignColumns, logSecondsOf, queryOf, rounded } from './examples.js';
import { fitEffects } from './fit-effects.js';
import { forgetOld, loadOf, noveltyOf, PERIOD_RUNS, RARE, type Remembered, sightings } from './memory.js';
import { forgetColumn, trainMetric } from './neighbours.js';
import { overlapDeviationOf } from './overlap.js';
import { OWN_PRIORS, score, scoreTie, shareOf } from './similar-runs.js';
import { type LabelState, MOST_SPARE_FITS } from './state.js';

/** The effects are fitted again when this share of the remembered runs is new. */
const NEW_SHARE = 0.1;
/** Where the neighbours make the prediction and the effects leave this much noise, they are fitted less often. */
const ERRATIC_NOISE = 0.3;
const ERRATIC_NEW_SHARE = 0.4;
/** They are fitted at once after a run of a rare kind that missed by this many times the noise. */
const SURPRISE = 2.5;
const SPARE_FITS_PER_RUN = 0.05;
/** A run that no adjusted blend predicted is scored against the median of this many earlier ones of its kind. */
const EARLIER_RUNS = 5;
/** The runs before a job's first labels are stood in for by these quantiles of what they predicted. */
const STAND_INS = [0.5, 0.3, 0.7, 0.15, 0.85];

/** Remembers what the job took before it had labels, so that the first of them have something to differ from. */
export function standInForEarlierRuns(state: LabelState, plain: Prediction, conditions: Conditions): void {
  const { host, size, probe, signals } = conditions;
  for (const level of STAND_INS.slice(0, plain.runs))
    remember(state, { host, size, probe, signals, seconds: plain.quantile(level) }, 0, null);
}

/** `plain` is what the blend that ignores labels predicted for the run. */
export function learnRun(state: LabelState, run: Tuple, plain: Prediction | undefined): void {
  const logSeconds = logSecondsOf(run);
  if (logSeconds === undefined) return;
  const estimates = plain && estimateByBlends(state, plain, run);
  // A timeout that came before the run was expected to end says little.
  if (!succeeded(run) && estimates && run.seconds < estimates.best.low) return;
  const capped = (log: number): number => Math.min(log, Math.log(run.limitSeconds ?? Infinity));
  const errorOf = (seconds: number): number =>
    rounded(Math.abs(capped(Math.log(seconds)) - capped(logSeconds)));

  const similar = estimates && estimateByNeighbours(state, estimates.query);
  if (estimates && similar) {
    const truth = capped(logSeconds);
    score(state.similar, similar.logs, truth, errorOf(estimates.best.quantile(0.5)));
    trainMetric(state.similar.metric, OWN_PRIORS, similar.neighbours, estimates.query, truth);
  } else if (estimates) scoreTie(state.similar, errorOf(estimates.best.quantile(0.5)));
  assignColumns(state.columns, run, state.runs, (column) => {
    for (const { values } of state.memory) if (column < values.length) values[column] = 0;
    forgetColumn(state.similar.metric, column);
    state.effects.terms = state.effects.terms.filter(({ columns }) => !columns.includes(column));
  });
  const adjustedError = estimates?.adjusted ? errorOf(estimates.adjusted.seconds) : null;
  const added = remember(state, run, plain ? errorOf(plain.seconds) : 0, adjustedError);

  state.spareFits = Math.min(state.spareFits + SPARE_FITS_PER_RUN, MOST_SPARE_FITS);
  const erratic =
    similar !== undefined &&
    state.effects.noise > ERRATIC_NOISE &&
    shareOf(state.similar, state.effects) > 0.5;
  if (state.runs - state.fittedAt >= (erratic ? ERRATIC_NEW_SHARE : NEW_SHARE) * state.memory.length)
    refit(state);
  else if (!erratic && state.spareFits >= 1 && isRareSurprise(state, added)) {
    state.spareFits--;
    refit(state);
  }
}

function remember(
  state: LabelState,
  run: Tuple,
  plainError: number,
  adjustedError: number | null,
): Remembered {
  const { values, host, logLimit, logSize, start } = queryOf(state.columns, run);
  const [logSeconds, load] = [logSecondsOf(run)!, loadOf(run.probe)];
  const period = Math.floor(state.runs++ / PERIOD_RUNS);
  const added = {
    values,
    host,
    logLimit,
    logSize,
    start,
    logSeconds,
    period,
    load,
    plainError,
    adjustedError,
  };
  state.memory.push(added);
  addRun(state.adjusted, run, added, state.effects);
  return added;
}

/** Whether a run missed by much, and could tell of a value or combination that few runs have had. */
function isRareSurprise({ memory, effects, novelty }: LabelState, run: Remembered): boolean {
  if ((run.adjustedError ?? run.plainError) < SURPRISE * effects.noise) return false;
  const fitted = columnsOf(effects.terms);
  const kind = keyOf(run, fitted);
  if (memory.filter((other) => keyOf(other, fitted) === kind).length <= RARE) return true;
  return novelty.some((_, column) => {
    const { length } = sightings(memory, run, column);
    return length > 1 && length <= RARE;
  });
}

function refit(state: LabelState): void {
  const { effects, levels } = fitEffects(state.memory, state.columns.length);
  state.effects = effects;
  state.fittedAt = state.runs;
  state.novelty = noveltyOf(state.memory, state.columns.length);
  state.overlapDeviation = overlapDeviationOf(state.memory, effects);
  followEffects(state.adjusted, state.memory, effects);
  if (state.adjusted.blend) scoreEarlierRuns(state);
  const fitted = columnsOf(effects.terms);
  const kinds = [...state.novelty.keys()].filter((at) => state.novelty[at]! > 0 || fitted.includes(at));
  state.memory = forgetOld(state.memory, kinds, levels);
}

/**
 * Gives the adjusted blend an error for runs that came before it, from earlier runs alone, so that it can lead
 * from the start. Runs on which the labels have no effect are no evidence either way.
 */
function scoreEarlierRuns({ memory, effects }: LabelState): void {
  if (memory.every(({ adjustedError }) => adjustedError !== null)) return;
  const fitted = columnsOf(effects.terms);
  const totals = memory.map((run) => totalEffect(effects, run).effect);
  const usual = median(totals);
  const earlierOfKind = new Map<number, number[]>();
  memory.forEach((run, index) => {
    const kind = keyOf(run, fitted);
    const earlier = earlierOfKind.get(kind) ?? [];
    const log = run.logSeconds - effects.sizeSlope * (run.logSize ?? 0);
    const tells = earlier.length > 0 && Math.abs(totals[index]! - usual) > effects.noise;
    run.adjustedError ??= tells ? rounded(Math.abs(log - median(earlier))) : run.plainError;
    earlierOfKind.set(kind, [...earlier.slice(1 - EARLIER_RUNS), log]);
  });
}
