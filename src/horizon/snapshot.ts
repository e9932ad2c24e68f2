import {
  checkedBy,
  count,
  fields,
  finite,
  list,
  nullable,
  oneOf,
  positive,
  restore,
  type Shape,
  where,
} from '../runtime/shape.js';
import { RESOURCES } from '../sample.js';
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

export function writeSnapshot(settings: Settings, fitted: Fitted | undefined): HorizonSnapshot {
  const text = JSON.stringify({ settings, fitted: fitted ?? null }, (_, value: unknown) =>
    // Nine digits give a single-precision number back exactly.
    ArrayBuffer.isView(value)
      ? Array.from(value as Float32Array, (each) => Number(each.toPrecision(9)))
      : value,
  );
  return { format: FORMAT, version: VERSION, state: JSON.parse(text) };
}

export function readSnapshot(json: unknown): { settings: Settings; fitted: Fitted | null } {
  const state: Shape<ReturnType<typeof readSnapshot>> = (value, path) => {
    const { settings } = fields({ settings: checkedBy(settingsOf) })(value, path);
    return { settings, ...fields({ fitted: nullable(fittedShape(settings)) })(value, path) };
  };
  return restore(json, FORMAT, VERSION, fields({ state })).state;
}

function fittedShape({ lags, horizons }: Settings): Shape<Fitted> {
  const period = where(count, 'a period', (samples) => samples >= 2 && samples <= LONGEST_MEMORY);
  const periods = where(list(period), 'two periods at most', ({ length }) => length <= 2);
  const different = where(
    list(oneOf(RESOURCES)),
    'different resources',
    (all) => all.length > 0 && new Set(all).size === all.length,
  );
  return (value, path) => {
    const { resources } = fields({ resources: different })(value, path);
    const { stepSeconds, shapes } = fields({
      stepSeconds: positive,
      shapes: list(
        fields({ typical: finite, periods, busyAbove: finite, quietBelow: finite }),
        resources.length,
      ),
    })(value, path);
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
    return { stepSeconds, resources, shapes, ...fields({ models: inOrder })(value, path) };
  };
}
