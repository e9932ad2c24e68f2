import type { UsageReplay, UsageScore } from '../evaluate/usage/index.js';
import { formatPercent } from '../core/format.js';
import { print, printTable } from './output.js';

const HEADER = ['rises', 'falls', 'F1', 'macro-F1', 'Brier', 'level error', 'coverage'];

function cells({
  rises,
  falls,
  f1,
  macroF1,
  brier,
  levelError,
  coverage,
}: UsageScore): (string | undefined)[] {
  const ratios = [f1, macroF1, brier, levelError].map((value) => value?.toFixed(3));
  return [
    String(rises),
    String(falls),
    ...ratios,
    coverage === undefined ? undefined : formatPercent(coverage),
  ];
}

/** Prints the scores of each resource and horizon, and then each method's mean. */
export function printUsageScores({ trainingSamples, scoredSamples, cases, summary }: UsageReplay): void {
  printTable(
    ['resource', 'horizon', 'method', ...HEADER],
    cases.map((each) => [each.resource, String(each.horizon), each.method, ...cells(each)]),
    3,
  );
  print(
    `\nTrained on the first ${trainingSamples} samples and scored on the other ${scoredSamples}. Over all the cases:\n`,
  );
  printTable(
    ['method', ...HEADER],
    summary.map((each) => [each.method, ...cells(each)]),
  );
  print('\nLevel error is relative to "stays as it is". Coverage of low to high should be near 80 %.');
}
