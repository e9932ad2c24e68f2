import type { Tuple } from '../../core/run.js';
import type { Outlook } from './outlook.js';
import { follow, observe, PROBE_SLOTS, type Readings, rounded } from './readings.js';
import { dot, update } from './regression.js';
import { addPair, addSize, refit, sizeDoubt, sizeEffect } from './size-curve.js';
import { FALLBACK_VARIANCE, informedViews, type State, tracksOf } from './state.js';
import { judge } from './surprise.js';
import { type Entry, extend, gapAt, newTrack, TRACK_LENGTH } from './track.js';
import { forecast, newView, noiseOf, resetSlot, train, widen } from './view.js';

const MOST_HOSTS = 64;
const MOST_METHODS = 4;
/** Shared out between the hosts, which bounds a snapshot at a few hundred kilobytes. */
const MOST_ENTRIES = 1280;

/** Makes room for the signals, probe method and size of a run. Returns whether that changed anything. */
export function prepare(state: State, { signals, probe, size }: Tuple): boolean {
  const { curve, probed } = state;
  const taken = follow(state.signals, signals, state.runs);
  for (const slot of taken) {
    for (const view of informedViews(state)) resetSlot(view, slot);
    for (const { entries } of tracksOf(state)) for (const entry of entries) entry.present &= ~(1 << slot);
  }
  const slots = PROBE_SLOTS + state.signals.length;
  if (taken.length > 0) state.passive ??= newView(null, slots, state.history);
  let changed = taken.length > 0;
  if ((probe?.cpu ?? probe?.memory ?? probe?.disk) !== undefined) {
    const method = probe?.method ?? '';
    const index = probed.findLastIndex((view) => view.method === method);
    changed ||= index < 0;
    putLast(probed, index, index < 0 ? newView(method, slots, state.history) : probed[index]!, MOST_METHODS);
  }
  if (size !== undefined && curve.sizes.length === 0) {
    addSize(curve, size);
    for (const { entries } of tracksOf(state)) for (const entry of entries) entry.size = size;
    rework(state);
    changed = true;
  }
  return changed;
}

/** Learns a successful run. `outlook` is what was expected of it, unless it is the first. */
export function absorb(state: State, tuple: Tuple, readings: Readings, outlook: Outlook | undefined): void {
  const { curve, pooled, hosts } = state;
  const { host = '', time, size } = tuple;
  const log = Math.log(tuple.seconds);
  const { method, present, values } = readings;
  const entry: Entry = {
    method,
    present,
    values,
    time: time ?? null,
    gap: 0,
    size: size ?? curve.usual,
    log,
    work: log - sizeEffect(curve, size),
    effect: 0,
    miss: 0,
  };
  const refitDue = outlook !== undefined && learnFrom(state, outlook, entry, size);

  const index = hosts.findLastIndex((track) => track.host === host);
  const own = hosts[index] ?? newTrack(host);
  putLast(hosts, index, own, MOST_HOSTS);
  extend(pooled, { ...entry, gap: rounded(gapAt(pooled, time)) });
  entry.gap = rounded(gapAt(own, time));
  extend(own, entry);
  if (outlook?.track === own) {
    // What was judged on the host holds for the pooled runs too.
    if (own.settled < own.entries.length)
      pooled.settled = Math.min(pooled.settled, own.settled * hosts.length);
    const mirrored = own.excessAge === 0 || hosts.length === 1;
    pooled.excess = mirrored ? own.excess : 0;
    pooled.excessAge = mirrored ? own.excessAge : 0;
  }
  const share = Math.min(TRACK_LENGTH, Math.floor(MOST_ENTRIES / hosts.length));
  for (const { entries } of index < 0 ? hosts : [own]) while (entries.length > share) entries.shift();

  if (size !== undefined) addSize(curve, size);
  else if (curve.usual !== null) addSize(curve, curve.usual);
  if (refitDue) {
    refit(curve);
    rework(state);
  }
  observe(state.signals, readings, state.runs++);
}

/** Trains everything that compares a run with its forecast. Returns whether the size curve is due for a refit. */
function learnFrom(state: State, outlook: Outlook, entry: Entry, size: number | undefined): boolean {
  const { forecast: made, track, youth, fallback } = outlook;
  const measured = entry.work;
  const error = measured - made.work;
  const unknownSize = sizeDoubt(state.curve, size);
  const doubt = widen(unknownSize, outlook.hostDoubt);
  if (size === undefined && unknownSize > 0) {
    // Without its size, most of a run's error may be the size's doing, and that part says nothing of the host.
    const sizePart = error * (unknownSize / widen(made.scale, unknownSize)) ** 2;
    entry.log -= sizePart;
    entry.work -= sizePart;
  }
  entry.effect = rounded(made.survey.effect);
  entry.miss = rounded(Math.min(Math.abs(error) * (made.scale / widen(made.scale, doubt)), 4 * made.scale));
  if (outlook.hostDoubt > 0) {
    const beyond = Math.min(Math.abs(error), 3) ** 2 - made.scale ** 2 * 2;
    state.hostSpread = Math.sqrt(Math.max(1e-6, 0.85 * state.hostSpread ** 2 + 0.15 * 0.6 * beyond));
  }
  if (youth) {
    for (const guide of ['own', 'pooled'] as const) {
      const loss = Math.min(Math.abs(measured - youth[guide]) / made.scale, 10);
      state.youth[guide] = 0.98 * state.youth[guide] + loss;
    }
  }
  const believed = entry.work - judge(track, state.temper, made, entry.work, doubt);
  if (fallback) {
    const inputs = [fallback.simpler - fallback.informed];
    const miss = believed - fallback.informed - dot(state.fallback.weights, inputs);
    update(state.fallback, inputs, miss, noiseOf(miss, made.scale, doubt), 1e-4, FALLBACK_VARIANCE);
  }
  trainViews(state, outlook, measured, believed, doubt);
  return size !== undefined && addPairs(state, outlook, entry, size);
}

/** The simpler views stand by for runs with fewer readings. Once they are warm they take turns, to save time. */
function trainViews(state: State, outlook: Outlook, measured: number, believed: number, doubt: number): void {
  const { views, forecast: made, track, query } = outlook;
  const { runs, method } = made.view;
  const next = views.length - 2;
  for (let index = 0; index <= next; index++) {
    const turn = index === next ? runs % 3 === 0 : runs % 6 === 1;
    if (runs >= 30 && !turn) continue;
    const simpler = forecast(views[index]!, track, query);
    if (method !== null && index === next) {
      const { gain } = state;
      const loss = (work: number): number => Math.min(Math.abs(believed - work), 2);
      gain.runs++;
      gain.probed = 0.98 * gain.probed + loss(outlook.youth?.own ?? made.work);
      gain.unprobed = 0.98 * gain.unprobed + loss(simpler.work);
    }
    train(simpler, measured, believed, doubt);
  }
  train(made, measured, believed, doubt);
}

/** Pairs a run with the last one, and with an older one, from which a slowly growing size differs more. */
function addPairs({ curve }: State, { track }: Outlook, entry: Entry, size: number): boolean {
  const { entries, settled } = track;
  let due = false;
  for (let back = 1, older = Math.min(20, settled, entries.length); ; back = older) {
    const other = entries[entries.length - back]!;
    const logRatio = entry.log - entry.effect - (other.log - other.effect);
    if (addPair(curve, other.size ?? size, size, rounded(logRatio))) due = true;
    if (back >= older) return due;
  }
}

function rework(state: State): void {
  for (const { entries } of tracksOf(state))
    for (const entry of entries) entry.work = entry.log - sizeEffect(state.curve, entry.size ?? undefined);
}

/** Moves an item from `index` to the end, or adds it there if `index` is −1 and drops the first past `most`. */
function putLast<T>(items: T[], index: number, item: T, most: number): void {
  if (index >= 0 && index === items.length - 1) return;
  if (index >= 0) items.splice(index, 1);
  if (items.push(item) > most) items.shift();
}
