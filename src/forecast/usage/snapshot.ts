import { type Check, checkCount, checkFinite, checkPositive } from '../../core/checks.js';
import { checkedBy, fields, list, nullable, oneOf, restore, where } from '../../core/shapes.js';
import { RESOURCES } from '../../core/sample.js';
import { Layout } from './features/layout.js';
import { LONGEST_MEMORY } from './features/rich-features.js';
import type { Fitted } from './model.js';
import { modelShape } from './model-shapes.js';
import { type Settings, settingsOf } from './settings.js';

/** A whole state as plain JSON. Hand it to `fromJSON` of the class that made it. */
export interface HorizonSnapshot {
  format: string;
  version: number;
  /** The layout belongs to the format and version. */
  state: unknown;
}

const FORMAT = 'forerun-horizon-classifier';
/** Models name features by column, so any change to the features needs a new version. */
const VERSION = 1;
/** Enough to give a single-precision number back exactly. */
const FLOAT32_DIGITS = 9;

export function writeSnapshot(settings: Settings, fitted: Fitted | undefined): HorizonSnapshot {
  const text = JSON.stringify({ settings, fitted: fitted ?? null }, (_, value: unknown) =>
    ArrayBuffer.isView(value)
      ? Array.from(value as Float32Array, (each) => Number(each.toPrecision(FLOAT32_DIGITS)))
      : value,
  );
  return { format: FORMAT, version: VERSION, state: JSON.parse(text) };
}

export function readSnapshot(json: unknown): { settings: Settings; fitted: Fitted | null } {
  const state: Check<ReturnType<typeof readSnapshot>> = (name, value) => {
    const { settings } = fields({ settings: checkedBy(settingsOf) })(name, value);
    return { settings, ...fields({ fitted: nullable(fittedShape(settings)) })(name, value) };
  };
  return restore(json, FORMAT, VERSION, fields({ state })).state;
}

function fittedShape({ lags, horizons }: Settings): Check<Fitted> {
  const period = where(checkCount, 'a period', (samples) => samples >= 2 && samples <= LONGEST_MEMORY);
  const periods = where(list(period), 'two periods at most', ({ length }) => length <= 2);
  const different = where(
    list(oneOf(RESOURCES)),
    'different resources',
    (all) => all.length > 0 && new Set(all).size === all.length,
  );
  return (name, value) => {
    const { resources } = fields({ resources: different })(name, value);
    const { stepSeconds, shapes } = fields({
      stepSeconds: checkPositive,
      shapes: list(
        fields({ typical: checkFinite, periods, busyAbove: checkFinite, quietBelow: checkFinite }),
        resources.length,
      ),
    })(name, value);
    const inOrder = where(
      list(modelShape(new Layout(lags, horizons, shapes, true)), resources.length * horizons.length),
      'one for each resource and horizon',
      (all) =>
        all.every(
          (model, index) =>
            model.resource === resources[Math.floor(index / horizons.length)] &&
            model.horizon === horizons[index % horizons.length],
        ),
    );
    return { stepSeconds, resources, shapes, ...fields({ models: inOrder })(name, value) };
  };
}
