import {
  type Check,
  checkCount,
  checkFinite,
  checkFlag,
  checkFunction,
  checkList,
  checkObject,
  checkOneOf,
  checkPositive,
  checkSignal,
} from '../../core/checks.js';
import { checkOptions, orDefault } from '../../core/options.js';
import { type Resource, RESOURCES } from '../../core/sample.js';
import { fields, integer, oneOf, optional, where } from '../../core/shapes.js';
import { ALGORITHMS, type Parameters, SPECS } from './algorithms/specs.js';
import type { Algorithm, HorizonModelSummary, SearchOptions } from './options.js';

export const DEFAULT_HORIZONS: readonly number[] = [1, 20, 100, 200];
/** Fewer labelled rows than this cannot tell a pattern from chance. */
export const LEAST_ROWS = 20;
const MOST_FOLDS = 20;
const MOST_LAGS = 100;
const MOST_VALUES = 64;

export const checkAlgorithms = setOf(oneOf(ALGORITHMS));
const checkHorizons = orDefault(setOf(integer(1)), [...DEFAULT_HORIZONS]);

const SEARCH = fields<Required<SearchOptions>>({
  folds: orDefault(integer(2, MOST_FOLDS), 3),
  split: orDefault(oneOf(['time', 'stratified']), 'time'),
  grid: byParameter(setOf),
});

export const SETTINGS = {
  horizons: (name: string, value: unknown) => checkHorizons(name, value).sort((a, b) => a - b),
  resources: optional(setOf(oneOf(RESOURCES))),
  algorithm: checkAlgorithm,
  parameters: byParameter((check) => check),
  search: checkSearch,
  levels: orDefault(checkFlag, true),
  lags: orDefault(integer(1, MOST_LAGS), 5),
  maxRows: optional(integer(LEAST_ROWS)),
  maxGapSeconds: optional(checkPositive),
  seed: orDefault(checkCount, 1),
};

/** Checked options, as plain data that can be sent to a thread, saved, and given to a constructor again. */
export type Settings = { [Name in keyof typeof SETTINGS]: ReturnType<(typeof SETTINGS)[Name]> };

/** The checks of a classifier's options. */
export const HORIZON_OPTIONS = {
  ...SETTINGS,
  pool: optional(checkFunction),
  onWarning: optional(checkFunction),
};
export const FIT_OPTIONS = {
  signal: (_name: string, value: unknown) => checkSignal(value),
  onProgress: optional(checkFunction),
};

/** An algorithm with its hyper-parameters. */
export type Candidate = Pick<HorizonModelSummary, 'algorithm' | 'parameters'>;

/** What may serve a resource, and how it is cross-validated; `validation` is false when there is nothing to choose. */
export function planFor(
  settings: Settings,
  resource: Resource,
): { candidates: Candidate[]; validation: Required<SearchOptions> | false } {
  const { algorithm: asked, search } = settings;
  const algorithms =
    typeof asked === 'string' || Array.isArray(asked) ? [asked].flat() : [asked[resource] ?? 'boosted'];
  const candidates = algorithms.flatMap((algorithm) =>
    combinationsFor(settings, algorithm).map((parameters) => ({ algorithm, parameters })),
  );
  return { candidates, validation: search || (candidates.length > 1 && SEARCH('search', {})) };
}

export function rowCap(settings: Settings, algorithm: Algorithm): number {
  const { maxRows, mostRows = Infinity } = SPECS[algorithm];
  return Math.min(settings.maxRows ?? maxRows, mostRows);
}

/** Every combination of hyper-parameters to try: just one when there is no search. */
function combinationsFor({ parameters, search }: Settings, algorithm: Algorithm): Parameters[] {
  const ownGrid = search ? search.grid[algorithm] : undefined;
  let combinations: Parameters[] = [{}];
  for (const [name, spec] of Object.entries(SPECS[algorithm].parameters)) {
    const fixed = parameters[algorithm]?.[name];
    const usual = search && !ownGrid && fixed === undefined ? spec.grid : undefined;
    const values = ownGrid?.[name] ?? usual ?? [fixed ?? spec.value];
    combinations = combinations.flatMap((others) => values.map((value) => ({ ...others, [name]: value })));
  }
  return combinations;
}

export function setOf<T>(item: Check<T>): Check<T[]> {
  const items: Check<T[]> = (name, value) =>
    Array.from(checkList(name, value as unknown[]), (each, index) => item(`${name}[${index}]`, each));
  return where(
    items,
    `a list of 1 to ${MOST_VALUES} different values`,
    (all) => all.length > 0 && all.length <= MOST_VALUES && new Set(all).size === all.length,
  );
}

/** An object whose keys are all among `keys`. */
function keyedBy<Key extends string, T>(
  keys: readonly Key[],
  entry: (key: Key) => Check<T>,
): Check<Record<Key, T>> {
  return (name, value = {}) => {
    const entries = Object.entries(checkObject(name, value)).map(([key, each]) => [
      key,
      entry(checkOneOf(`a key of ${name}`, key, keys))(`${name}.${key}`, each),
    ]);
    return Object.fromEntries(entries) as Record<Key, T>;
  };
}

function checkAlgorithm(
  name: string,
  value: unknown = 'boosted',
): Algorithm | Algorithm[] | Partial<Record<Resource, Algorithm>> {
  if (Array.isArray(value)) return checkAlgorithms(name, value);
  if (typeof value !== 'object' || value === null) return checkOneOf(name, value, ALGORITHMS);
  return keyedBy(RESOURCES, () => oneOf(ALGORITHMS))(name, value);
}

function checkSearch(name: string, value: unknown = false): Required<SearchOptions> | false {
  if (typeof value === 'boolean') return value && SEARCH(name, {});
  return SEARCH(name, checkOptions(name, value as SearchOptions, ['folds', 'split', 'grid']));
}

/** Entries by algorithm and hyper-parameter. `entry` is given the check of one value of that hyper-parameter. */
function byParameter<T>(
  entry: (check: Check<number>) => Check<T>,
): Check<Partial<Record<Algorithm, Record<string, T>>>> {
  return keyedBy(ALGORITHMS, (algorithm) => {
    const specs = SPECS[algorithm].parameters;
    return keyedBy(Object.keys(specs), (parameter) => {
      const { least, most, whole } = specs[parameter]!;
      const inRange = (value: number): boolean => value >= least && value <= most;
      return entry(
        whole ? integer(least, most) : where(checkFinite, `a number from ${least} to ${most}`, inRange),
      );
    });
  });
}
