import { checkList, ifGiven, invalid } from '../core/checks.js';
import { checkPrediction, LEVELS, Prediction } from '../model/prediction.js';

/** Halving the interval this often leaves an error far below that of any prediction. */
const BISECTIONS = 40;

/**
 * The prediction for a job whose parts run side by side on different hosts, and which ends with the last of
 * them. Parts count as independent, so the whole is slower than any one. Undefined if a part's prediction is.
 */
export function slowestPart(parts: readonly (Prediction | undefined)[]): Prediction | undefined {
  if (checkList('parts', parts).length === 0) throw invalid('parts', 'at least one prediction', parts);
  const known = parts.flatMap((part) => ifGiven(part, (value) => checkPrediction('a part', value)) ?? []);
  if (known.length < parts.length) return undefined;
  if (known.length === 1) return known[0];

  const latest = (q: number): number => known.reduce((most, part) => Math.max(most, part.quantile(q)), 0);
  let previous = 0;
  const knots = LEVELS.map((level) => {
    let [low, high] = [latest(level), latest(level ** (1 / known.length))];
    for (let step = 0; step < BISECTIONS; step++) {
      const middle = (low + high) / 2;
      if (known.reduce((chance, part) => chance * part.probabilityWithin(middle), 1) < level) low = middle;
      else high = middle;
    }
    return (previous = Math.max(previous, high));
  });
  return Prediction.fromKnots(
    knots,
    known.reduce((fewest, { runs }) => Math.min(fewest, runs), Infinity),
  );
}
