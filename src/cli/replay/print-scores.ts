import type { Replay, ReplayScore, Sweep } from '../../evaluate/index.js';
import { formatDuration, formatPercent } from '../../core/format.js';
import { count } from '../describe.js';
import { print, printable, printTable } from '../output.js';

function percent(fraction: number | undefined): string | undefined {
  return fraction === undefined ? undefined : formatPercent(fraction);
}

function cost(seconds: number | undefined): string | undefined {
  if (seconds === undefined) return undefined;
  return seconds < 0.000_999_5 ? `${Math.round(seconds * 1e6)} µs` : formatDuration(seconds);
}

function printHeading(job: string, { runs, warmup }: Omit<Replay, 'learners'>): void {
  print(
    `${printable(job)}: ${count(runs, 'run')}, each predicted before it was learnt; ${warmup} at the start not scored.\n`,
  );
}

export function printReplay(job: string, result: Replay): void {
  const row = ({
    name,
    scored,
    error,
    latestError,
    logError,
    coverage,
    width,
    secondsPerRun,
  }: ReplayScore): (string | undefined)[] => [
    name,
    String(scored),
    percent(error),
    percent(latestError),
    percent(logError),
    percent(coverage),
    percent(width),
    cost(secondsPerRun),
  ];
  printHeading(job, result);
  printTable(
    ['model', 'scored', 'error', 'last 100', 'log error', 'in range', 'range width', 'cost per run'],
    [...result.learners, ...result.baselines].map(row),
  );
  if (result.learners.some(({ scored }) => scored === 0))
    print('\nThe published models predict only after their first batch of 50 runs.');
}

export function printSweep(job: string, result: Sweep): void {
  const { cells, baselines } = result;
  const windows = [...new Set(cells.map(({ windowSize }) => windowSize))];
  const table = (title: string, show: (cell: ReplayScore) => string | undefined): void => {
    print(`${title}:`);
    printTable(
      ['batch', ...windows.map((size) => `window ${size === Infinity ? 'all' : size}`)],
      [...new Set(cells.map(({ batchSize }) => batchSize))].map((size) => [
        String(size),
        ...cells.filter(({ batchSize }) => batchSize === size).map(show),
      ]),
    );
    print('');
  };
  printHeading(job, result);
  table('Error', ({ error }) => percent(error));
  table('Overhead per 1,000 runs', ({ secondsPerRun = 0 }) => cost(1000 * secondsPerRun));
  printTable(
    ['trivial rule', 'error'],
    baselines.map(({ name, error }) => [name, percent(error)]),
  );
}
