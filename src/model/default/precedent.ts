import { clamp } from '../../core/statistics.js';
import type { Precedent } from './inputs.js';
import type { Knowledge } from './knowledge.js';
import { HOST, type Query, type Row } from './table.js';

/** A run further than this beyond the bounds of the others, in log time, is an outlier until the next one repeats it. */
const OUTLIER = 0.4;
/** After this many times the usual pause, the last runs count half. */
const HALF_FRESH_PAUSES = 50;

/**
 * What the last of the rows at `places` say of the coming run: those on its host, if it has had any. `suspected` are two
 * outliers in a row, which may be the start of a change.
 */
export function precedentOf(
  { state, values, levels, steadyLevels }: Knowledge,
  places: readonly number[],
  query: Query,
): Precedent & { suspected: number[] } {
  const { rows } = state.table;
  const fit = state.fit!;
  const logPauseSince = ({ time }: Row): number =>
    time === undefined || query.time === undefined ? fit.logPause : Math.log1p(Math.abs(query.time - time));
  let before: number[] = [];
  for (let index = places.length - 1; index >= 0 && before.length < 3; index--)
    if (values[HOST]![places[index]!] === query.values[HOST]) before.push(places[index]!);
  const isOwn = before.length > 0;
  if (!isOwn) before = places.slice(-3).reverse();
  // Another host's speed says nothing of this one's.
  const levelAt = (place: number | undefined): number =>
    place === undefined
      ? fit.level
      : isOwn
        ? levels[place]!
        : steadyLevels[place]! - fit.steadyLevel + fit.level;
  const place = before[0]!;
  const [last, second, third] = [levelAt(place), levelAt(before[1]), levelAt(before[2])];
  const side = (level: number): number =>
    Number(level > fit.most + OUTLIER) - Number(level < fit.least - OUTLIER);
  const isOutlier = side(last) !== 0;
  const middle = clamp(last, Math.min(second, third), Math.max(second, third));
  const lastThree = side(middle) !== 0 && side(third) === 0 ? third : middle;
  const pauses = Math.exp(logPauseSince(rows[place]!) - fit.logPause);
  return {
    suspected: isOutlier && side(second) === side(last) && !rows[place]!.timedOut ? before.slice(0, 2) : [],
    last: isOutlier ? lastThree : last,
    lastThree,
    lastReadings: isOwn ? last - steadyLevels[place]! : 0,
    logPause: logPauseSince(rows[places.at(-1)!]!),
    freshness: 1 / (1 + pauses / HALF_FRESH_PAUSES),
  };
}
