// Replica advice with a forecast beside three tuned rules, on real arrival series with recorded run times.
//   npm run bench -- autoscaling-ahead --data DIR [--deadline STEPS] [--plot FILE.svg]
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { scorePolicy } from '../src/evaluate/scaling/replay-scaling.js';
import { BASELINES, playBaselines } from './autoscaling/baselines.js';
import { costForMissed, frontierOf, missedAtCost, type QueueResult } from './autoscaling/frontier.js';
import { type Panel, plot } from './autoscaling/plot.js';
import { readRecordings } from './autoscaling/recordings.js';
import { byAdvice, queueOfSeries, readSeries } from './autoscaling/series.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({
  options: { data: { type: 'string' }, deadline: { type: 'string', default: '1' }, plot: { type: 'string' } },
});
if (!values.data) throw new Error('Give --data DIR, a folder that holds arrivals/*.csv and runs/azure/*.csv');

const DEFAULT_CONFIDENCE = 0.9;
const CONFIDENCES = values.plot ? [0.6, 0.75, DEFAULT_CONFIDENCE, 0.97] : [DEFAULT_CONFIDENCE];

const recordings = readRecordings(values.data, 'azure');
const panels: Panel[] = [];
const rows: string[][] = [];
for (const [index, series] of readSeries(values.data).entries()) {
  const recording = recordings[index % recordings.length]!;
  const queue = queueOfSeries(series, recording, Number(values.deadline));
  const baselines = await playBaselines(queue);
  const advice: QueueResult[] = [];
  for (const confidence of CONFIDENCES)
    advice.push(await scorePolicy(queue.history, queue.pool, byAdvice(queue, confidence)));
  const { cost, missedShare } = advice[CONFIDENCES.indexOf(DEFAULT_CONFIDENCE)]!;
  const rivals = baselines.map((results) => missedAtCost(results, cost));
  rows.push([
    series.name,
    cost.toFixed(2),
    ...[missedShare, ...rivals].map((missed) => (missed === undefined ? 'costs more' : percent(missed))),
    Math.min(...baselines.map((results) => costForMissed(results, missedShare) ?? Infinity)).toFixed(2),
  ]);
  advice.sort((one, other) => one.cost - other.cost);
  panels.push({ title: series.name, lines: [advice, ...baselines.map(frontierOf)] });
}
printTable(['series', 'cost', 'forerun', ...BASELINES, "the best rule's cost for as few misses"], rows);
if (values.plot) writeFileSync(values.plot, plot(panels, ['forerun', ...BASELINES]));
