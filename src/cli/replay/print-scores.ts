import { formatDuration } from '../../core/format.js';
import type { Replay, ReplayScore, Sweep } from '../../evaluate/index.js';
import type { UsageReplay, UsageScore } from '../../evaluate/usage/index.js';
import { count, percent } from '../describe.js';
import { formatRows, print, printable, type Row } from '../output.js';

function cost(seconds: number | undefined): string | undefined {
  if (seconds === undefined) return undefined;
  return seconds < 0.000_999_5 ? `${Math.round(seconds * 1e6)} µs` : formatDuration(seconds);
}

function printHeading(job: string, { runs, warmup }: Omit<Replay, 'learners'>): void {
  const scored = `each predicted from those that had ended; ${warmup} at the start not scored`;
  print(`${printable(job)}: ${count(runs, 'run')}, ${scored}.\n`);
}

export function printReplay(job: string, result: Replay): void {
  const rows = [...result.learners, ...result.baselines].map((score) => ({
    model: score.name,
    scored: score.scored,
    error: percent(score.error),
    'last 100': percent(score.latestError),
    'log error': percent(score.logError),
    'in range': percent(score.coverage),
    'range width': percent(score.width),
    'cost per run': cost(score.secondsPerRun),
  }));
  printHeading(job, result);
  print(formatRows(rows));
  if (result.baselines[0]!.scored === 0)
    print('\nNo run had ended when another started, so none could be predicted.');
  else if (result.learners.some(({ scored }) => scored === 0))
    print('\nThe published models predict only after their first batch of 50 runs.');
}

export function printSweep(job: string, result: Sweep): void {
  const table = (title: string, show: (cell: ReplayScore) => string | undefined): void => {
    const rows = new Map<number, Row>();
    for (const cell of result.cells) {
      const heading = `window ${cell.windowSize === Infinity ? 'all' : cell.windowSize}`;
      rows.set(cell.batchSize, { batch: cell.batchSize, ...rows.get(cell.batchSize), [heading]: show(cell) });
    }
    print(`${title}:\n${formatRows([...rows.values()])}\n`);
  };
  printHeading(job, result);
  table('Error', ({ error }) => percent(error));
  table('Overhead per 1,000 runs', ({ secondsPerRun = 0 }) => cost(1000 * secondsPerRun));
  print(
    formatRows(result.baselines.map(({ name, error }) => ({ 'trivial rule': name, error: percent(error) }))),
  );
}

/** Prints the scores of each resource and horizon, and then each method's mean. */
export function printUsageScores({ trainingSamples, scoredSamples, cases, summary }: UsageReplay): void {
  const rowOf = (score: UsageScore & { method: string }): Row => ({
    method: score.method,
    rises: score.rises,
    falls: score.falls,
    F1: score.f1?.toFixed(3),
    'macro-F1': score.macroF1?.toFixed(3),
    Brier: score.brier?.toFixed(3),
    'level error': score.levelError?.toFixed(3),
    coverage: percent(score.coverage),
  });
  const rows = cases.map((each) => ({ resource: each.resource, horizon: each.horizon, ...rowOf(each) }));
  print(`${formatRows(rows, 3)}

Trained on the first ${trainingSamples} samples and scored on the other ${scoredSamples}. Over all the cases:

${formatRows(summary.map(rowOf))}

Level error is relative to "stays as it is". Coverage of low to high should be near 80 %.`);
}
