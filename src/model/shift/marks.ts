import { crc32 } from 'node:zlib';
import {
  type Check,
  checkCount,
  checkFinite,
  checkFlag,
  checkNonNegative,
  checkText,
} from '../../core/checks.js';
import { PROBE_KINDS, type Tuple } from '../../core/run.js';
import { fields, list, nullable, oneOf } from '../../core/shapes.js';
import { MOST_SIGNALS, OWN_SIGNALS, rounded } from '../default/readings.js';
import type { Prediction } from '../prediction.js';

/** What the search for a shift keeps of a run. */
export interface Mark {
  /** Log seconds: a lower bound if it timed out. */
  log: number;
  timedOut: boolean;
  size: number | null;
  method: string;
  /** Log probe times. */
  probes: (number | null)[];
  /** The probes' own signals of contention, summed in their units. */
  pressure: number | null;
  /** Its host, labels and the user's signals, each as a hash of the name and a hash of the value. */
  traits: number[][];
  /** Above the predicted range, below it or inside; null without a prediction. */
  side: 1 | -1 | 0 | null;
}

export const MARK: Check<Mark> = fields({
  log: checkFinite,
  timedOut: checkFlag,
  size: nullable(checkNonNegative),
  method: checkText,
  probes: list(nullable(checkFinite), PROBE_KINDS.length),
  pressure: nullable(checkFinite),
  traits: list(list(checkCount, 2)),
  side: oneOf([1, -1, 0, null]),
});

/** For a run that finished or timed out. */
export function markOf(
  run: Tuple,
  predicted: Pick<Prediction, 'seconds' | 'low' | 'high'> | undefined,
): Mark {
  const { seconds, probe, size = null, host, labels = {}, signals = {} } = run;
  const timedOut = run.outcome === 'timeout';
  const traits = host === undefined ? [] : [[crc32('host'), crc32(host)]];
  for (const [name, value] of Object.entries(labels)) traits.push([crc32(`label ${name}`), crc32(value)]);
  let pressure: number | null = null;
  for (const [name, value] of Object.entries(signals).slice(0, MOST_SIGNALS)) {
    const unit = OWN_SIGNALS.get(name)?.unit;
    if (unit) pressure = rounded((pressure ?? 0) + Math.asinh(value) / unit);
    else traits.push([crc32(`signal ${name}`), crc32(String(value))]);
  }
  const above = predicted && (timedOut ? seconds >= predicted.seconds : seconds > predicted.high);
  return {
    log: rounded(Math.log(seconds)),
    timedOut,
    size,
    method: probe?.method ?? '',
    probes: PROBE_KINDS.map((kind) => (probe?.[kind] === undefined ? null : rounded(Math.log(probe[kind])))),
    pressure,
    traits,
    side: !predicted ? null : above ? 1 : seconds < predicted.low && !timedOut ? -1 : 0,
  };
}
