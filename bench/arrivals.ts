// How well ArrivalModel forecasts real arrivals, by the rules of bench/peers/arrival_peers.py, and how fast.
//   npm run bench -- arrivals --data DIR
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ArrivalModel } from 'forerun';
import { mean, quantileOfSorted, sum } from '../src/core/statistics.js';
import { readFolder } from './scheduling/csv.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({ options: { data: { type: 'string' } } });
if (!values.data) throw new Error('Give --data DIR, a folder that holds arrivals/*.csv');

const HORIZONS = [1, 6, 24];
const QUANTILES = [0.5, 0.9];
const REMEMBERED_ERRORS = 500;
/** The length, in steps, of the period whose total is forecast too. */
const TOTAL_STEPS = 12;

const pinball = (actual: number, forecasts: number[]): number =>
  sum(
    QUANTILES.map((q, index) =>
      Math.max(q * (actual - forecasts[index]!), (q - 1) * (actual - forecasts[index]!)),
    ),
  );

/** The loss of "as in the last step", with quantiles from its own latest errors. */
function naiveLoss(counts: number[], ahead: number): number {
  const errors = Float64Array.from(counts, (count, step) => count - counts[step - ahead]!);
  let loss = 0;
  for (let step = counts.length >> 1; step + ahead < counts.length; step++) {
    const latest = errors.slice(Math.max(ahead, step + 1 - REMEMBERED_ERRORS), step + 1).sort();
    const forecasts = QUANTILES.map((q) => Math.max(0, counts[step]! + quantileOfSorted(latest, q)));
    loss += pinball(counts[step + ahead]!, forecasts);
  }
  return loss;
}

const inRange = (actual: number, low: number, high: number): number =>
  Number(low <= actual && actual <= high);

const results = readFolder(join(values.data, 'arrivals')).map(({ name, rows }) => {
  const counts = rows.map(({ count }) => count!);
  const stepSeconds = rows[1]!.time! - rows[0]!.time!;
  const timeOf = (step: number): number => 1000 * (rows[0]!.time! + step * stepSeconds);

  const model = new ArrivalModel({ stepSeconds });
  const losses = HORIZONS.map(() => 0);
  const covered: number[] = [];
  const before = performance.now();
  counts.forEach((count, step) => {
    model.learn({ time: timeOf(step), count });
    HORIZONS.forEach((ahead, index) => {
      const forecast = model.predict({ from: timeOf(step + ahead), seconds: stepSeconds })!;
      const actual = counts[step + ahead];
      if (step < counts.length >> 1 || actual === undefined) return;
      losses[index]! += pinball(
        actual,
        QUANTILES.map((q) => forecast.quantile(q)),
      );
      covered.push(inRange(actual, forecast.quantile(0.05), forecast.quantile(0.95)));
    });
  });
  const micros = (1000 * (performance.now() - before)) / counts.length;

  const second = new ArrivalModel({ stepSeconds });
  const totalsCovered: number[] = [];
  counts.slice(0, -TOTAL_STEPS).forEach((count, step) => {
    second.learn({ time: timeOf(step), count });
    if (step < counts.length >> 1) return;
    const forecast = second.predict({ from: timeOf(step + 1), seconds: TOTAL_STEPS * stepSeconds })!;
    const total = sum(counts.slice(step + 1, step + 1 + TOTAL_STEPS));
    totalsCovered.push(inRange(total, forecast.quantile(0.05), forecast.quantile(0.95)));
  });
  const logLoss = mean(HORIZONS.map((ahead, index) => Math.log(losses[index]! / naiveLoss(counts, ahead))));
  return { name, logLoss, covered: mean(covered), totals: mean(totalsCovered), micros, steps: counts.length };
});

const overall = (figure: 'logLoss' | 'covered' | 'totals'): number =>
  mean(results.map((result) => result[figure]));
const means = { logLoss: overall('logLoss'), covered: overall('covered'), totals: overall('totals') };
const micros = sum(results.map((one) => one.micros * one.steps)) / sum(results.map(({ steps }) => steps));
printTable(
  ['series', 'loss', 'steps in the 90 % range', `totals of ${TOTAL_STEPS} steps in it`, 'µs a step'],
  [...results, { name: 'mean', ...means, micros }].map((result) => [
    result.name,
    Math.exp(result.logLoss).toFixed(3),
    percent(result.covered, 0),
    percent(result.totals, 0),
    result.micros.toFixed(0),
  ]),
);
