import { checkPositive } from '../../core/checks.js';
import type { Forecast } from '../../forecast/usage/forecast.js';
import { type Resource, RESOURCES, type Sample } from '../../core/sample.js';
import { type Amounts, checkAmounts, demandOf, type Outlook } from '../demand.js';

/** Turns one workload's samples and forecasts into outlooks. It has state, so each workload needs its own. */
export interface Analyzer {
  /** `sample` is as collected; `forecasts` are of its demand, and empty without a predictor. */
  update(sample: Sample, forecasts: readonly Forecast[]): Outlook;
}

/** A quarter of a core, and 5 MB/s. Memory is held whether or not it is worked on, so it is never a profile unasked. */
const BUSY: Amounts = { cpu: 0.25, io: 5e6 };

export function checkBusy(busy: Amounts = {}): Amounts {
  return { ...BUSY, ...checkAmounts('busy', busy, checkPositive) };
}

/** What a sample alone says. */
export function presentOf(sample: Sample): Outlook {
  const wanted = demandOf(sample);
  const demand = checkAmounts('the sample', wanted);
  const floors = (['cpu', 'io'] as const).filter(
    (resource) => demand[resource] !== undefined && (resource === 'io' || sample.waiting === undefined),
  );
  return { time: wanted.time, demand, floors };
}

/** The resource whose level is the highest multiple of its busy level; undefined if none has both. */
export function busiest(levels: Amounts, busy: Amounts): { resource: Resource; ratio: number } | undefined {
  let best: { resource: Resource; ratio: number } | undefined;
  for (const resource of RESOURCES) {
    const [level, threshold] = [levels[resource], busy[resource]];
    if (level === undefined || threshold === undefined) continue;
    if (!best || level / threshold > best.ratio) best = { resource, ratio: level / threshold };
  }
  return best;
}
