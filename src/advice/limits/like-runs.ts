// Which runs are like the one that is asked about, by size, labels and the calendar, and the bound that they give.
import type { Conditions } from '../../core/run.js';
import { clamp, median } from '../../core/statistics.js';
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

/** One run's need, and the run. */
export interface Observation extends Need {
  size: number | undefined;
  run: LoggedRun;
}

/** The runs that are like one that is asked about. */
export interface Kind {
  runs: Observation[];
  /** The labels that they share with it. */
  shared: string[];
  /** A label that matters, and whose value none of them has. */
  unseen?: string | undefined;
}

export interface Estimate extends Kind {
  amount: number;
  /** The run that was cut short, if the amount rests on one. */
  cut?: LoggedRun | undefined;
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
  readonly #all: Observation[];
  readonly #size: SizeEffect | undefined;
  readonly #names: string[];
  readonly #variation: Variation;
  readonly #identifiers = new Map<string, boolean>();
  readonly #kinds = new Map<string, Kind>();
  readonly #regular = new Map<Observation[], [Observation, (time: number) => boolean][]>();
  readonly #largestSizes = new WeakMap<Observation[], number>();
  readonly #bounds = new WeakMap<Observation[], Map<string, Bound | undefined>>();

  /** The values of `observed` still hold the effect of size. */
  constructor(observed: Observation[], variation: Variation) {
    const sizeWithin = (names: string[]): SizeEffect | undefined =>
      fitSizeEffect(
        observed
          .filter(({ ending }) => !ending)
          .map(({ value, size, run }) => ({ value, size, group: keyOf(run.labels, names) })),
      );
    const sized = (effect: SizeEffect | undefined): Observation[] =>
      effect
        ? observed.map((each) => ({ ...each, value: each.value - effectOfSize(effect, each.size) }))
        : observed;
    const pooled = sizeWithin([]);
    this.#names = namesThatMatter(sized(pooled));
    this.#size = pooled && this.#names.length > 0 ? sizeWithin(this.#names) : pooled;
    this.#all = sized(this.#size);
    this.#variation = this.#names.length > 0 ? this.#withinKinds(variation) : variation;
  }

  /** The runs that agree with `conditions` on as many of the labels that matter as any run does. */
  kindOf(conditions: Conditions): Kind {
    const labels = this.#names.length > 0 ? hashedLabels(conditions) : undefined;
    return cached(this.#kinds, keyOf(labels, this.#names), () => {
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
    const notDue = new Set(
      this.#regularPeaks(kind.runs).flatMap(([peak, isDue]) =>
        time === undefined || isDue(time) ? [] : peak,
      ),
    );
    let runs = notDue.size > 0 ? kind.runs.filter((each) => !notDue.has(each)) : kind.runs;
    let bound = this.#bound(runs, size, confidence);
    // A run that was cut short off the calendar may be one of its peaks on another day.
    if (bound?.cut && notDue.size > 0) bound = this.#bound((runs = kind.runs), size, confidence);
    if (!bound) return undefined;
    const doubt = clamp(scoreOf(confidence), 0, BEYOND.score);
    const beyond =
      size === undefined ? 0 : Math.min(doubt * errorOfSize(this.#size, size), this.#mostDoubt(size));
    const unseen = kind.unseen === undefined || doubt === 0 ? 0 : SMALL_RAISE;
    return {
      ...kind,
      runs,
      amount: Math.exp(bound.value + beyond + unseen),
      cut: (bound.cut as Observation | undefined)?.run,
      larger: size !== undefined && size > (this.#size?.most ?? Infinity),
    };
  }

  /** A new value of such a label is nothing new. */
  #isIdentifier(name: string): boolean {
    return cached(this.#identifiers, name, () =>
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

  #bound(runs: Observation[], size: number | undefined, confidence: number): Bound | undefined {
    const bounds = cached(this.#bounds, runs, () => new Map<string, Bound | undefined>());
    const boundOf = (name: string, among: () => Observation[]): Bound | undefined =>
      cached(bounds, `${name} ${confidence}`, () => upperBound(among(), this.#variation, confidence));
    const asRun = (): Observation[] =>
      this.#size
        ? runs.map((each) => ({ ...each, value: each.value + effectOfSize(this.#size, each.size) }))
        : runs;
    // Without a size, the run may be as large as any.
    if (size === undefined || !this.#size) return boundOf('any size', asRun);
    const usual = boundOf('usual size', () => runs);
    const scaled = usual && { ...usual, value: usual.value + effectOfSize(this.#size, size) };
    if (!scaled) return undefined;
    // Where a curve fits badly, a run far above it at one size would give an absurd amount at another.
    const largestSize = cached(this.#largestSizes, runs, () =>
      Math.max(...runs.map((each) => each.size ?? 0)),
    );
    const further = Math.max(0, effectOfSize(this.#size, size) - effectOfSize(this.#size, largestSize));
    const ceiling = Math.min(
      boundOf('any size', asRun)!.value + further + RAISE,
      boundOf('levelled off', () => levelledOff(asRun(), this.#size!))?.value ?? Infinity,
    );
    return { ...scaled, value: Math.min(scaled.value, ceiling) };
  }

  #regularPeaks(runs: Observation[]): [Observation, (time: number) => boolean][] {
    return cached(this.#regular, runs, () => {
      const finished = finishedValues(runs);
      if (finished.length === 0) return [];
      const noise = noiseOf([finished], this.#variation.noise);
      const least =
        Math.max(median(finished), median(finished.slice(-PEAK.latestRuns))) +
        Math.max(PEAK.least, PEAK.deviations * noise);
      const dated = runs.map((each) => ({
        each,
        time: each.time,
        isPeak: each.value + (each.ending === 'cut' ? RAISE : 0) > least,
      }));
      return [...regularPeaks(dated)].map(([{ each }, isDue]) => [each, isDue]);
    });
  }

  /** What all kinds show of noise and peaks, for those that have too few runs to show their own. */
  #withinKinds({ noise, jitter }: Variation): Variation {
    const kinds = new Map<string, Observation[]>();
    for (const each of this.#all) cached(kinds, keyOf(each.run.labels, this.#names), () => []).push(each);
    const series = [...kinds.values()].map(finishedValues).filter((values) => values.length > 1);
    const excesses = series.flatMap((values) => {
      const centre = median(values);
      return values.map((value) => value - centre);
    });
    return { noise: noiseOf(series, noise), jitter, excesses };
  }
}

/**
 * Many programs' memory grows with the input only up to the size of a buffer or heap, which a power of the size does not
 * follow. If the largest inputs show that, this gives their runs and any that needed as much; otherwise none.
 */
function levelledOff(runs: Observation[], effect: SizeEffect): Observation[] {
  const bySize = runs
    .filter(({ ending, size }) => !ending && size !== undefined)
    .sort((one, other) => other.size! - one.size!);
  const [largest] = bySize;
  const apart = bySize.findIndex(({ value }) => Math.abs(value - largest!.value) > LEVELLED.within);
  const level = apart < 0 ? bySize : bySize.slice(0, apart);
  if (level.length < LEVELLED.runs) return [];
  const from = level.at(-1)!.size!;
  if (effectOfSize(effect, largest!.size) - effectOfSize(effect, from) < LEVELLED.expected) return [];
  return runs.filter(({ value, size }) => value >= largest!.value || size! >= from);
}

function namesThatMatter(observed: Observation[]): string[] {
  const runs = observed
    .filter(({ ending }) => !ending || ending === 'cut')
    .map(({ value, run }) => ({ value, labels: run.labels }));
  const untested = [...labelColumns(runs)].flatMap(([name, column]) => {
    const values = new Set(column).size;
    return values >= UNTESTED.values && column.length - values < UNTESTED.repeats ? name : [];
  });
  return [...new Set([...relevantLabels(runs), ...untested])];
}

function finishedValues(runs: Observation[]): number[] {
  return runs.filter(({ ending }) => !ending).map(({ value }) => value);
}

function valueOf(labels: LoggedRun['labels'], name: string): string | undefined {
  return labels && Object.hasOwn(labels, name) ? labels[name] : undefined;
}

function keyOf(labels: LoggedRun['labels'], names: string[]): string {
  return names.map((name) => valueOf(labels, name)).join();
}

export function cached<K, V>(
  map: { has(key: K): boolean; get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  if (!map.has(key)) map.set(key, make());
  return map.get(key)!;
}
