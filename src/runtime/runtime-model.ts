import { checkConditions, checkTuple, type Conditions, succeeded, type Tuple } from '../run.js';
import { clamp, median } from '../statistics.js';
import {
  follow,
  observe,
  OWN_SIGNALS,
  PROBE_BITS,
  PROBE_SLOTS,
  read,
  type Readings,
  type Signal,
  SIGNAL,
  slotScales,
} from './blend/readings.js';
import {
  addPair,
  newSizeCurve,
  refit,
  SIZE_CURVE,
  type SizeCurve,
  sizeEffect,
  startCurve,
} from './blend/size-curve.js';
import { type Entry, extend, freshness, newTrack, type Track, TRACK } from './blend/track.js';
import { type Forecast, forecast, newView, resetSlot, train, type View, VIEW } from './blend/view.js';
import { predictionAround } from './calibration.js';
import type { Learner, LearnerSnapshot } from './learner.js';
import type { Prediction } from './prediction.js';
import { count, fields, list, nonNegative, nullable, restore } from './shape.js';

/** An estimate split by cause, in seconds. The parts add up to `seconds`; a negative one makes the run quicker. */
export interface Explanation {
  /** The estimate. */
  seconds: number;
  /** The rest: what the job takes on this host lately, at its usual size and under the usual load. */
  base: number;
  /** What the input's size adds to that. */
  size: number;
  /** What more or less contention for the CPU than usual adds. */
  cpu: number;
  /** The same for memory. */
  memory: number;
  /** The same for the disk. */
  disk: number;
  /** What your own signals add. */
  signals: number;
}

interface State {
  runs: number;
  signals: Signal[];
  curve: SizeCurve;
  usualSize: number | null;
  pooled: Track;
  hosts: Track[];
  history: View;
  passive: View;
  probed: View[];
  gain: { runs: number; with: number; without: number };
}

const FORMAT = 'forerun-runtime-model';
const VERSION = 1;
const SNAPSHOT = fields({
  state: fields<State>({
    runs: count,
    signals: list(SIGNAL),
    curve: SIZE_CURVE,
    usualSize: nullable(nonNegative),
    pooled: TRACK,
    hosts: list(TRACK),
    history: VIEW,
    passive: VIEW,
    probed: list(VIEW),
    gain: fields({ runs: count, with: nonNegative, without: nonNegative }),
  }),
});

/** The default learner: a blend of cheap experts on log time, with bounded state and work per run. */
export class RuntimeModel implements Learner {
  #state: State = {
    runs: 0,
    signals: [],
    curve: newSizeCurve(),
    usualSize: null,
    pooled: newTrack(''),
    hosts: [],
    history: newView(null, 0),
    passive: newView(null, PROBE_SLOTS),
    probed: [],
    gain: { runs: 0, with: 0, without: 0 },
  };

  /** Restores what {@link RuntimeModel.toJSON} gave. */
  static fromJSON(json: unknown): RuntimeModel {
    const model = new RuntimeModel();
    model.#state = restore(json, FORMAT, VERSION, SNAPSHOT).state;
    return model;
  }

  /** The share of recent error that timed probes remove, from 0 to 1. Undefined before ten probed runs. */
  get probeGain(): number | undefined {
    const { gain } = this.#state;
    return gain.runs < 10 ? undefined : clamp(1 - (gain.with + 1e-9) / (gain.without + 1e-9), 0, 1);
  }

  predict(conditions: Conditions = {}): Prediction | undefined {
    checkConditions(conditions);
    const state = this.#state;
    if (state.runs === 0) return undefined;
    const made = this.#forecasts(conditions, read(conditions, state.signals)).at(-1)!;
    const scale = Math.hypot(made.scale, this.#doubt(conditions.size));
    return predictionAround(
      made.view.calibration,
      made.work + this.#sized(conditions.size),
      state.runs,
      scale,
    );
  }

  /** How much of the estimate is due to what. Undefined when there is no estimate. */
  explain(conditions: Conditions = {}): Explanation | undefined {
    const seconds = this.predict(conditions)?.seconds;
    if (seconds === undefined) return undefined;
    const { signals } = this.#state;
    const made = this.#forecasts(conditions, read(conditions, signals)).at(-1)!;
    const parts = {
      size: this.#sized(conditions.size) - this.#sized(undefined),
      cpu: 0,
      memory: 0,
      disk: 0,
      signals: 0,
    };
    made.inputs.forEach((input, slot) => {
      const cause =
        (['cpu', 'memory', 'disk'] as const)[slot] ??
        OWN_SIGNALS.get(signals[slot - PROBE_SLOTS]!.name)?.resource ??
        'signals';
      parts[cause] += input * made.view.sensitivity.weights[slot]!;
    });
    const total = parts.size + parts.cpu + parts.memory + parts.disk + parts.signals;
    const base = seconds / Math.exp(total);
    const unit = Math.abs(total) < 1e-9 ? base : (seconds - base) / total;
    return {
      seconds,
      base,
      size: unit * parts.size,
      cpu: unit * parts.cpu,
      memory: unit * parts.memory,
      disk: unit * parts.disk,
      signals: unit * parts.signals,
    };
  }

  async learn(tuple: Tuple): Promise<void> {
    checkTuple(tuple);
    if (!succeeded(tuple)) return;
    const state = this.#state;
    const { size, time, host = '' } = tuple;
    for (const slot of follow(state.signals, tuple.signals, state.runs)) {
      for (const view of [state.passive, ...state.probed]) resetSlot(view, slot);
      for (const track of [state.pooled, ...state.hosts])
        for (const entry of track.entries) entry.present &= ~(1 << slot);
    }
    const readings = read(tuple, state.signals);
    if (readings.method !== null) {
      const { method } = readings;
      touch(
        state.probed,
        4,
        (view) => view.method === method,
        () => newView(method, PROBE_SLOTS + state.signals.length, state.history),
      );
    }
    if (size !== undefined && state.usualSize === null) {
      state.usualSize = size;
      startCurve(state.curve, size);
      this.#rework();
    }
    const log = Math.log(tuple.seconds);
    const sized = this.#sized(size);
    const entry: Entry = {
      method: readings.method,
      present: readings.present,
      values: readings.values,
      end: time === undefined ? null : Math.min(time + tuple.seconds * 1000, 1e16),
      size: size ?? state.usualSize,
      log,
      believed: log,
      work: log - sized,
      effect: 0,
    };
    const source = this.#track(host);
    const made = state.runs === 0 ? [] : this.#forecasts(tuple, readings);
    const own = touch(
      state.hosts,
      64,
      (track) => track.host === host,
      () => newTrack(host),
    );
    const best = made.at(-1);
    let stale = false;
    if (best) {
      const doubt = this.#doubt(size);
      const measured = entry.work;
      const error = measured - best.work;
      const away = measured - best.level - best.effect;
      entry.effect = best.effect;
      if (Math.abs(away) < Math.max(0.1, 2.5 * best.view.scatter) + 2 * doubt) own.streak = [];
      else if (away * (own.streak[0] ?? away) > 0) own.streak.push(away);
      else own.streak = [away];
      if (
        own.entries.length >= 2 &&
        own.streak.length === 1 &&
        Math.abs(error) > Math.min(1.6, 6 * best.scale) + 3 * doubt
      ) {
        entry.believed -= error;
        entry.work -= error;
      }
      for (const each of made) train(each, measured, entry.work, doubt);
      if (readings.method !== null) {
        state.gain.runs++;
        state.gain.with = 0.98 * state.gain.with + Math.abs(entry.work - best.work);
        state.gain.without = 0.98 * state.gain.without + Math.abs(entry.work - made.at(-2)!.work);
      }
      if (size !== undefined) {
        for (const other of new Set([source.entries.at(-1)!, source.entries[source.entries.length >> 1]!]))
          if (
            other.size !== null &&
            addPair(state.curve, other.size, size, log - entry.effect - other.log + other.effect)
          )
            stale = true;
      }
    }
    extend(own, entry, time);
    extend(state.pooled, { ...entry }, time);
    if (own.streak.length >= 3) {
      const shift = median(own.streak);
      own.entries.forEach((old, index) => {
        const change = index < own.entries.length - 3 ? shift : old.log - old.believed;
        old.believed += change;
        old.work += change;
        if (index < own.entries.length - 3) old.log += shift;
      });
      own.streak = [];
    }
    if (size !== undefined)
      state.usualSize = median(state.pooled.entries.slice(-9).map((old) => old.size ?? size));
    if (stale) {
      refit(state.curve);
      this.#rework();
    }
    observe(state.signals, readings, state.runs++);
  }

  toJSON(): LearnerSnapshot {
    return { format: FORMAT, version: VERSION, state: structuredClone(this.#state) };
  }

  #rework(): void {
    const state = this.#state;
    for (const track of [state.pooled, ...state.hosts])
      for (const entry of track.entries)
        entry.work = entry.believed - this.#sized((entry.size ??= state.usualSize) ?? undefined);
  }

  #sized(size: number | undefined): number {
    const { curve, usualSize } = this.#state;
    return usualSize === null ? 0 : sizeEffect(curve, size ?? usualSize);
  }

  #doubt(size: number | undefined): number {
    const { curve, usualSize } = this.#state;
    if (usualSize === null || size === undefined) return 0;
    return (
      0.8 * curve.doubt * Math.abs(Math.log(size + curve.overhead) - Math.log(usualSize + curve.overhead))
    );
  }

  #track(host: string): Track {
    return this.#state.hosts.findLast((track) => track.host === host) ?? this.#state.pooled;
  }

  #forecasts({ host = '', time }: Conditions, readings: Readings): Forecast[] {
    const state = this.#state;
    const track = this.#track(host);
    const scales = slotScales(state.signals);
    const fresh = freshness(track, time);
    const views = [state.history];
    if (readings.present & ~PROBE_BITS) views.push(state.passive);
    views.push(...state.probed.filter((view) => view.method === readings.method));
    const made: Forecast[] = [];
    for (const view of views) made.push(forecast(view, track, readings, scales, fresh, made.at(-1)));
    return made;
  }
}

/** Finds or makes an item and moves it to the end; past `most`, the one unused for longest goes. */
function touch<T>(items: T[], most: number, test: (item: T) => boolean, make: () => T): T {
  const index = items.findLastIndex(test);
  if (index < 0 && items.push(make()) > most) items.shift();
  if (index >= 0 && index < items.length - 1) items.push(...items.splice(index, 1));
  return items.at(-1)!;
}
