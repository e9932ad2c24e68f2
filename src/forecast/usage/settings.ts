import {
  type Check,
  checkFlag,
  checkInteger,
  checkObject,
  checkOneOf,
  checkPositive,
  invalid,
} from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { type Resource, RESOURCES } from '../../core/sample.js';
import { ALGORITHMS, type Parameters, SPECS } from './algorithms/specs.js';
import type { Algorithm, HorizonOptions, SearchOptions } from './options.js';

export const DEFAULT_HORIZONS: readonly number[] = [1, 20, 100, 200];

export const HORIZON_OPTIONS = [
  'horizons',
  'resources',
  'algorithm',
  'parameters',
  'search',
  'levels',
  'lags',
  'maxRows',
  'maxGapSeconds',
  'seed',
  'pool',
  'onWarning',
] as const;

/** Checked options, as plain data that can be sent to a thread, saved, and given to a constructor again. */
export interface Settings {
  horizons: number[];
  resources?: Resource[];
  algorithm: NonNullable<HorizonOptions['algorithm']>;
  parameters: NonNullable<HorizonOptions['parameters']>;
  search: Required<SearchOptions> | false;
  levels: boolean;
  lags: number;
  maxRows?: number;
  maxGapSeconds?: number;
  seed: number;
}

/** Fewer labelled rows than this cannot tell a pattern from chance. */
export const LEAST_ROWS = 20;
export const DEFAULT_FOLDS = 3;
const DEFAULT_LAGS = 5;
const MOST_FOLDS = 20;
const MOST_LAGS = 100;
const MOST_HORIZONS = 64;

export function settingsOf(options: HorizonOptions): Settings {
  const { horizons = DEFAULT_HORIZONS, resources, maxRows, maxGapSeconds } = checkObject('options', options);
  const {
    algorithm = 'boosted',
    parameters = {},
    search = false,
    levels = true,
    lags = DEFAULT_LAGS,
    seed = 1,
  } = options;
  return {
    horizons: checkSet('horizons', horizons, (name, each) => checkInteger(name, each, 1)).sort(
      (a, b) => a - b,
    ),
    ...(resources !== undefined && {
      resources: checkSet('resources', resources, (name, each) => checkOneOf(name, each, RESOURCES)),
    }),
    algorithm: checkAlgorithm(algorithm),
    parameters: checkByAlgorithm('parameters', parameters, (name, value, check) => check(name, value)),
    search: checkSearch(search),
    levels: checkFlag('levels', levels),
    lags: checkInteger('lags', lags, 1, MOST_LAGS),
    ...(maxRows !== undefined && { maxRows: checkInteger('maxRows', maxRows, LEAST_ROWS) }),
    ...(maxGapSeconds !== undefined && { maxGapSeconds: checkPositive('maxGapSeconds', maxGapSeconds) }),
    seed: checkInteger('seed', seed, 0),
  };
}

/** The algorithms that may serve a resource. */
export function candidatesFor({ algorithm }: Settings, resource: Resource): readonly Algorithm[] {
  if (typeof algorithm === 'string') return [algorithm];
  return isList(algorithm) ? algorithm : [algorithm[resource] ?? 'boosted'];
}

export function rowCap(settings: Settings, algorithm: Algorithm): number {
  const { maxRows, mostRows = Infinity } = SPECS[algorithm];
  return Math.min(settings.maxRows ?? maxRows, mostRows);
}

/** Every combination of hyper-parameters to try: just one when there is no search. */
export function combinationsFor({ parameters, search }: Settings, algorithm: Algorithm): Parameters[] {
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

function isList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value);
}

function checkSet<T>(name: string, values: unknown, check: Check<T>): T[] {
  if (
    !isList(values) ||
    values.length === 0 ||
    values.length > MOST_HORIZONS ||
    new Set(values).size < values.length
  )
    throw invalid(name, `a list of 1 to ${MOST_HORIZONS} different values`, values);
  return Array.from(values, (value, index) => check(`${name}[${index}]`, value));
}

export function checkAlgorithms(name: string, algorithms: unknown): Algorithm[] {
  return checkSet(name, algorithms, (path, value) => checkOneOf(path, value, ALGORITHMS));
}

function checkAlgorithm(algorithm: Settings['algorithm']): Settings['algorithm'] {
  const check: Check<Algorithm> = (name, value) => checkOneOf(name, value, ALGORITHMS);
  if (isList(algorithm)) return checkAlgorithms('algorithm', algorithm);
  if (typeof algorithm !== 'object' || algorithm === null) return check('algorithm', algorithm);
  return Object.fromEntries(
    Object.entries(algorithm).map(([resource, each]) => [
      checkOneOf('a key of algorithm', resource, RESOURCES),
      check(`algorithm.${resource}`, each),
    ]),
  );
}

function checkSearch(search: boolean | SearchOptions): Settings['search'] {
  if (search === false) return false;
  const {
    folds = DEFAULT_FOLDS,
    split = 'time',
    grid = {},
  } = search === true ? {} : checkOptions('search', search, ['folds', 'split', 'grid']);
  return {
    folds: checkInteger('search.folds', folds, 2, MOST_FOLDS),
    split: checkOneOf('search.split', split, ['time', 'stratified']),
    grid: checkByAlgorithm('search.grid', grid, checkSet),
  };
}

function checkByAlgorithm<T>(
  name: string,
  byAlgorithm: Partial<Record<Algorithm, Record<string, unknown>>>,
  checkEntry: (name: string, entry: unknown, checkValue: Check<number>) => T,
): Partial<Record<Algorithm, Record<string, T>>> {
  const checked: Partial<Record<Algorithm, Record<string, T>>> = {};
  for (const [key, entries] of Object.entries(checkObject(name, byAlgorithm))) {
    const algorithm = checkOneOf(`a key of ${name}`, key, ALGORITHMS);
    const specs = SPECS[algorithm].parameters;
    const result: Record<string, T> = (checked[algorithm] = {});
    for (const [parameter, entry] of Object.entries(checkObject(`${name}.${key}`, entries))) {
      const { least, most, whole } =
        specs[checkOneOf(`a key of ${name}.${key}`, parameter, Object.keys(specs))]!;
      result[parameter] = checkEntry(`${name}.${key}.${parameter}`, entry, (path, value) => {
        if (whole) return checkInteger(path, value, least, most);
        if (typeof value === 'number' && value >= least && value <= most) return value;
        throw invalid(path, `a number from ${least} to ${most}`, value);
      });
    }
  }
  return checked;
}
