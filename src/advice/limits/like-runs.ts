// Which runs are like the one that is asked about, by size, labels and the calendar, and the bound that they give.
import type { Conditions } from '../../core/run.js';
import { clamp, groupBy, median } from '../../core/statistics.js';
import { isIdentifier, labelColumns, relevantLabels } from '../../model/labels.js';
import { effectOfSize, errorOfSize, fitSizeEffect, type SizeEffect } from '../../model/size-effect.js';
import { scoreOf } from '../../core/distribution.js';
import { regularPeaks } from './calendar.js';
import { hashedLabels, type LoggedRun } from './run-log.js';
import {
  type Bound,
  type Need,
  noiseOf,
  RAISE,
  SMALL_RAISE,
  upperBound,
  type Variation,
} from './upper-bound.js';

/** The runs that are like one that is asked about. */
export interface Kind {
  runs: Need[];
  /** The labels that they share with it. */
  shared: string[];
  /** A label that matters, and whose value none of them has. */
  unseen?: string | undefined;
}

export interface Estimate extends Kind, Pick<Bound, 'cut'> {
  amount: number;
  /** Whether the input is larger than any seen. */
  larger: boolean;
}

/** A peak is at least this far above the median of all runs and of the latest, in log, and this many standard deviations. */
const PEAK = { least: 0.3, deviations: 3, latestRuns: 15 };
/** A label with this many values and hardly a repeat cannot be tested yet. It may name a command, so it is trusted. */
const UNTESTED = { values: 10, repeats: 3 };
/** A need has levelled off if so many of the largest inputs agree this closely, where the curve rises this much. */
const LEVELLED = { runs: 3, within: 0.04, expected: 0.05 };
/** Beyond the sizes seen, this many standard errors are added, and this much is always allowed for them. */
const BEYOND = { score: 1.5, least: 0.15 };

/** One resource's needs in a job's runs. It is fitted once, and then answers for each kind of run from a cache. */
export class LikeRuns {
  readonly #all: Need[];
  readonly #size: SizeEffect | undefined;
  readonly #names: string[];
  readonly #variation: Variation;
  readonly #cache = new WeakMap<Need[], Map<string, unknown>>();

  /** The values of `observed` still hold the effect of size. */
  constructor(observed: Need[], variation: Variation) {
    const finished = observed.filter(({ ending }) => !ending);
    const sizeWithin = (names: string[]): SizeEffect | undefined =>
      fitSizeEffect(
        finished.map(({ value, run }) => ({ value, size: run.size, group: keyOf(run.labels, names) })),
      );
    const pooled = sizeWithin([]);
    this.#names = namesThatMatter(withSize(observed, pooled, -1));
    this.#size = pooled && this.#names.length > 0 ? sizeWithin(this.#names) : pooled;
    this.#all = withSize(observed, this.#size, -1);
    this.#variation = this.#names.length > 0 ? this.#withinKinds(variation) : variation;
  }

  /** The runs that agree with `conditions` on as many of the labels that matter as any run does. */
  kindOf(conditions: Conditions): Kind {
    const labels = this.#names.length > 0 ? hashedLabels(conditions) : undefined;
    return this.#once(this.#all, `kind ${keyOf(labels, this.#names)}`, () => {
      const kind: Kind = { runs: this.#all, shared: [] };
      for (const name of this.#names) {
        const value = valueOf(labels, name);
        const runs = kind.runs.filter(({ run }) => valueOf(run.labels, name) === value);
        const tells = runs.some(({ ending }) => !ending || ending === 'cut');
        if (tells) kind.runs = runs;
        if (value !== undefined && tells) kind.shared.push(name);
        else if (value !== undefined && !this.#isIdentifier(name)) kind.unseen ??= name;
      }
      return kind;
    });
  }

  estimate(conditions: Conditions, confidence: number): Estimate | undefined {
    const { size, time } = conditions;
    const kind = this.kindOf(conditions);
    let runs = time === undefined ? kind.runs : this.#dueAt(time, kind.runs);
    let bound = this.#bound(runs, size, confidence);
    // A run that was cut short off the calendar may be one of its peaks on another day.
    if (bound?.cut) {
      runs = kind.runs;
      bound = this.#bound(runs, size, confidence);
    }
    if (!bound) return undefined;
    const doubt = clamp(scoreOf(confidence), 0, BEYOND.score);
    const beyond =
      size === undefined ? 0 : Math.min(doubt * errorOfSize(this.#size, size), this.#mostDoubt(size));
    const unseen = kind.unseen === undefined || doubt === 0 ? 0 : SMALL_RAISE;
    return {
      ...kind,
      runs,
      amount: Math.exp(bound.value + beyond + unseen),
      cut: bound.cut,
      larger: size !== undefined && size > (this.#size?.most ?? Infinity),
    };
  }

  /** A new value of such a label is nothing new. */
  #isIdentifier(name: string): boolean {
    return this.#once(this.#all, `identifier ${name}`, () =>
      isIdentifier(this.#all.map(({ run }) => valueOf(run.labels, name))),
    );
  }

  /** However unsure the curve is, a smaller input needs no more than the smallest, and a larger one about its share. */
  #mostDoubt(size: number): number {
    const { least = 0, most = 0 } = this.#size ?? {};
    const rise = effectOfSize(this.#size, size) - effectOfSize(this.#size, clamp(size, least, most));
    if (size <= most) return Math.abs(rise);
    return Math.max(BEYOND.least, Math.log(size / most) - rise);
  }

  #bound(runs: Need[], size: number | undefined, confidence: number): Bound | undefined {
    const effect = this.#size;
    const boundOf = (name: string, among: () => Need[]): Bound | undefined =>
      this.#once(runs, `${name} ${confidence}`, () => upperBound(among(), this.#variation, confidence));
    const ofAnySize = boundOf('any size', () => withSize(runs, effect, 1));
    // Without a size, the run may be as large as any.
    if (size === undefined || !effect) return ofAnySize;
    const usual = boundOf('usual size', () => runs);
    if (!usual || !ofAnySize) return undefined;
    // Where a curve fits badly, a run far above it at one size would give an absurd amount at another.
    const largest = this.#once(runs, 'largest', () => Math.max(...runs.map(({ run }) => run.size ?? 0)));
    const further = Math.max(0, effectOfSize(effect, size) - effectOfSize(effect, largest));
    const level = boundOf('levelled off', () => levelledOff(withSize(runs, effect, 1), effect));
    const ceiling = Math.min(ofAnySize.value + further + RAISE, level?.value ?? Infinity);
    return { ...usual, value: Math.min(usual.value + effectOfSize(effect, size), ceiling) };
  }

  /** Without the regular peaks that are not due. */
  #dueAt(time: number, runs: Need[]): Need[] {
    const { peaks, regular } = this.#once(runs, 'peaks', () => {
      const finished = finishedValues(runs);
      const noise = noiseOf([finished], this.#variation.noise);
      const least =
        Math.max(median(finished), median(finished.slice(-PEAK.latestRuns))) +
        Math.max(PEAK.least, PEAK.deviations * noise);
      const peaks = new Set(
        runs.filter(({ value, ending }) => value + (ending === 'cut' ? RAISE : 0) > least),
      );
      const timesOf = (needs: Need[]): number[] => needs.flatMap(({ run }) => run.time ?? []);
      return {
        peaks,
        regular: regularPeaks(timesOf([...peaks]), timesOf(runs.filter((each) => !peaks.has(each)))),
      };
    });
    if (regular.size === 0) return runs;
    return runs.filter((each) => !peaks.has(each) || (regular.get(each.run.time!)?.(time) ?? true));
  }

  /** What all kinds show of noise and peaks, for those that have too few runs to show their own. */
  #withinKinds({ noise, jitter }: Variation): Variation {
    const kinds = groupBy(this.#all, ({ run }) => keyOf(run.labels, this.#names));
    const series = [...kinds.values()].map(finishedValues).filter((values) => values.length > 1);
    const excesses = series.flatMap((values) => {
      const centre = median(values);
      return values.map((value) => value - centre);
    });
    return { noise: noiseOf(series, noise), jitter, excesses };
  }

  #once<T>(runs: Need[], name: string, make: () => T): T {
    const known = this.#cache.get(runs) ?? this.#cache.set(runs, new Map()).get(runs)!;
    if (!known.has(name)) known.set(name, make());
    return known.get(name) as T;
  }
}

/** With the effect of each run's size added, or taken out. */
function withSize(needs: Need[], effect: SizeEffect | undefined, sign: 1 | -1): Need[] {
  if (!effect) return needs;
  return needs.map((each) => ({ ...each, value: each.value + sign * effectOfSize(effect, each.run.size) }));
}

/**
 * Many programs' memory grows with the input only up to the size of a buffer or heap, which a power of the size does not
 * follow. If the largest inputs show that, this gives their runs and any that needed as much; otherwise none.
 */
function levelledOff(runs: Need[], effect: SizeEffect): Need[] {
  const bySize = runs
    .flatMap(({ ending, value, run: { size } }) => (ending || size === undefined ? [] : { value, size }))
    .sort((one, other) => other.size - one.size);
  const [largest] = bySize;
  const apart = bySize.findIndex(({ value }) => Math.abs(value - largest!.value) > LEVELLED.within);
  const level = apart < 0 ? bySize : bySize.slice(0, apart);
  if (level.length < LEVELLED.runs) return [];
  const from = level.at(-1)!.size;
  if (effectOfSize(effect, largest!.size) - effectOfSize(effect, from) < LEVELLED.expected) return [];
  return runs.filter(({ value, run }) => value >= largest!.value || run.size! >= from);
}

function namesThatMatter(observed: Need[]): string[] {
  const runs = observed
    .filter(({ ending }) => !ending || ending === 'cut')
    .map(({ value, run }) => ({ value, labels: run.labels }));
  const untested = [...labelColumns(runs)].flatMap(([name, column]) => {
    const values = new Set(column).size;
    return values >= UNTESTED.values && column.length - values < UNTESTED.repeats ? name : [];
  });
  return [...new Set([...relevantLabels(runs), ...untested])];
}

function finishedValues(runs: Need[]): number[] {
  return runs.filter(({ ending }) => !ending).map(({ value }) => value);
}

function valueOf(labels: LoggedRun['labels'], name: string): string | undefined {
  return labels && Object.hasOwn(labels, name) ? labels[name] : undefined;
}

function keyOf(labels: LoggedRun['labels'], names: string[]): string {
  return names.map((name) => valueOf(labels, name)).join();
}
