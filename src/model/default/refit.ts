// Fits, to the whole table, what need not be learnt anew with every run.
import { clamp, mean, quantile, quantileOfSorted } from '../../core/statistics.js';
import type { Swings } from '../prediction.js';
import { secondsOf } from '../quantile-curve.js';
import { effectOfReading, type Fit, levelOf } from './inputs.js';
import { type Knowledge, layOut, logPauseBetween } from './knowledge.js';
import { coresInput, fitSpeed, readingInput } from './readings.js';
import { dropOldRows, HOST, overlaps, RECENT_ROWS, type Row, valuePlaces } from './table.js';
import { fitWork } from './work.js';

/** A fit is due when the runs have grown by this share, and after this many at the latest. */
const GROWTH = 0.5;
const MOST_RUNS_BETWEEN = 96;
/** So many of the first runs since a change are kept, since a slow drift shows only against those. */
const ANCHOR_ROWS = 12;
/** Where runs come in bursts, the pauses between bursts are usual too. So the usual pause is this quantile. */
const USUAL_PAUSE = 0.8;
/** This share of the runs at each end, and at least one, are left out of their bounds. */
const ODD_SHARE = 0.02;
/** Fewer crossings of the level than this may be steps or drift, which do not come back. */
const FEWEST_CROSSINGS = 4;
/** In log time. A run further from the level counts as this far in the swings, so that no outlier sets them. */
const FURTHEST_SWING = 2;

/** `isUrgent` after a run that the fit may be able to explain. A fit costs O(rows), so a long table has fewer. */
export function isFitDue({ table, fit }: Knowledge, isUrgent: boolean): boolean {
  if (!fit) return true;
  const { rows, learnt } = table;
  // Growth counts from the latest new label or signal, which is so fitted as often as a new job is.
  const width = ({ values, readings }: Row): number => values.length + readings.length;
  const widest = width(rows.at(-1)!);
  const first = rows.findIndex((row) => width(row) === widest);
  const fitted = fit.learnt - (first > 0 ? rows[first - 1]!.serial : 0);
  const usual = Math.min(GROWTH * fitted, Math.max(MOST_RUNS_BETWEEN, (GROWTH * rows.length) / 2));
  return learnt - fit.learnt >= (isUrgent ? Math.min(usual, rows.length / RECENT_ROWS - 1) : usual);
}

export function refit(knowledge: Knowledge): void {
  const { table, tuning } = knowledge;
  const earlier = knowledge.fit?.work ?? { size: null, terms: [], identifiers: [] };
  const since = knowledge.change?.serial ?? 0;
  const kinds = valuePlaces(table).filter((place) => place !== HOST || !earlier.identifiers.includes(HOST));
  dropOldRows(table, kinds, ({ serial }) => serial >= since && serial < since + ANCHOR_ROWS);

  const recent = table.rows.slice(-RECENT_ROWS);
  const pauses = recent.slice(1).map((row, index) => logPauseBetween(recent[index]!, row));
  const speed = fitSpeed(table, recent);
  const middle = (values: (number | undefined)[], q = 0.5): number => {
    const known = values.filter((value) => value !== undefined);
    return known.length > 0 ? quantile(known, q) + 0 : 0;
  };
  const fit: Fit = {
    work: earlier,
    speed,
    slopes: [...tuning.slopes.mean],
    swings: null,
    level: 0,
    least: 0,
    most: 0,
    logLimit: middle(recent.map(({ logLimit }) => logLimit)),
    logPause: middle(pauses, USUAL_PAUSE),
    overlapShare:
      recent.filter((row, index) => index > 0 && overlaps(recent[index - 1]!, row)).length / recent.length,
    learnt: table.learnt,
  };
  const atUsualSpeed = (row: Row): number => {
    let log = row.logSeconds - (coresInput(table, speed, row) || 0);
    for (let place = 0; place < row.readings.length; place++)
      log -= effectOfReading(fit, place, readingInput(speed, row, place));
    return log;
  };
  fit.work = fitWork(table, atUsualSpeed, speed.awakeShare, earlier);
  const levels = recent.map((row) => levelOf(fit, row));
  const sorted = new Float64Array(levels).sort();
  const odd = Math.ceil(ODD_SHARE * levels.length);
  fit.level = quantileOfSorted(sorted, 0.5) + 0;
  fit.least = sorted[Math.min(odd, levels.length >> 1)]! + 0;
  fit.most = sorted.at(-1 - Math.min(odd, (levels.length - 1) >> 1))! + 0;
  fit.swings = swingsOf(levels, fit.level);
  knowledge.fit = fit;
  layOut(knowledge);
}

/**
 * How `levels` have swung round their mean, if they have. The spread is from the covariance of successive runs, which
 * leaves out the noise that each has alone.
 */
function swingsOf(levels: readonly number[], level: number): Swings | null {
  const aboves = levels.map((each) => clamp(each - level, -FURTHEST_SWING, FURTHEST_SWING));
  const centre = mean(aboves);
  let products = 0;
  let crossings = 0;
  let age = 0;
  let ages = 0;
  for (let index = 1; index < aboves.length; index++) {
    const product = (aboves[index]! - centre) * (aboves[index - 1]! - centre);
    products += product;
    if (product < 0) crossings++;
    age = product < 0 ? 1 : age + 1;
    ages += age;
  }
  if (crossings < FEWEST_CROSSINGS) return null;
  return {
    mean: secondsOf(level + Math.log(mean(aboves.map(Math.exp)))),
    spread: Math.sqrt(Math.max(0, products / aboves.length)),
    runs: ages / (aboves.length - 1),
  };
}
