import type { Resource } from '../../core/sample.js';
import { SPECS } from './algorithms/specs.js';
import { countRows, type TrainingData } from './history.js';
import type { SearchOptions } from './options.js';
import { candidatesFor, combinationsFor, DEFAULT_FOLDS, rowCap, type Settings } from './settings.js';

const FEATURE_SECONDS_PER_ROW = 5e-6;

/** All that a training needs, as data that can be sent to a thread. */
export interface TrainingJob {
  settings: Settings;
  data: TrainingData;
}

/** How a resource's models are cross-validated; undefined when there is nothing to choose. */
export function validationFor(
  settings: Settings,
  resource: Resource,
): Required<Omit<SearchOptions, 'grid'>> | undefined {
  if (settings.search) return settings.search;
  return candidatesFor(settings, resource).length > 1 ? { folds: DEFAULT_FOLDS, split: 'time' } : undefined;
}

/** How many models a job trains, and roughly how long that takes. */
export function sizeOf({ settings, data }: TrainingJob): { models: number; seconds: number } {
  const rows = countRows(data);
  let models = 0;
  let seconds = rows * FEATURE_SECONDS_PER_ROW;
  for (const resource of data.resources) {
    const folds = validationFor(settings, resource)?.folds ?? 0;
    models += settings.horizons.length;
    for (const algorithm of candidatesFor(settings, resource)) {
      const trials = settings.horizons.length * folds * combinationsFor(settings, algorithm).length;
      models += trials;
      seconds +=
        (trials + settings.horizons.length) *
        SPECS[algorithm].seconds(Math.min(rows, rowCap(settings, algorithm)));
    }
  }
  return { models, seconds };
}
