// Replica advice without a forecast beside two rules, on recorded run times; and how often a 90 % promise is kept.
//   npm run bench -- autoscaling --data DIR
import { parseArgs } from 'node:util';
import { mean } from '../src/core/statistics.js';
import { missedAtCost } from './autoscaling/frontier.js';
import { BACKLOGS, promisesKept } from './autoscaling/promises.js';
import { playQueue, type Queue, type QueueResult, type Scaler } from './autoscaling/queue.js';
import { FOLDERS, queueOf, readRecordings } from './autoscaling/recordings.js';
import { byAdvice, byDeadline, byLength, damped, type Rule } from './autoscaling/scalers.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({ options: { data: { type: 'string' } } });
if (!values.data)
  throw new Error('Give --data DIR, a folder that holds runs/{contended,azure,history}/*.csv');

/** Seeds below 100 served during development. */
const SEED = 1001;
/** The default of the advisor, and of the Horizontal Pod Autoscaler. */
const WINDOW_SECONDS = 300;
const MARGIN = 1.2;
const JOBS_PER_REPLICA = [1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 12];

async function averageOver(
  queues: Queue[],
  scaler: (queue: Queue) => Scaler,
  learns: boolean,
): Promise<QueueResult> {
  const results: QueueResult[] = [];
  for (const queue of queues) results.push(await playQueue(queue, scaler(queue), learns));
  return {
    missedShare: mean(results.map(({ missedShare }) => missedShare)),
    cost: mean(results.map(({ cost }) => cost)),
  };
}

const compared: string[][] = [];
const promised: string[][] = [];
for (const folder of FOLDERS) {
  const recordings = await readRecordings(values.data, folder);
  const groups = {
    [`${folder}, one kind`]: recordings.map((one, index) => queueOf([one], SEED + index)),
    [`${folder}, mixed`]: [0, 1].map((index) => queueOf(recordings, SEED + index)),
  };
  for (const [name, queues] of Object.entries(groups)) {
    const withRule = (rule: (queue: Queue) => Rule): Promise<QueueResult> =>
      averageOver(queues, (queue) => damped(rule(queue), WINDOW_SECONDS), false);
    const advice = await averageOver(
      queues,
      (queue) => byAdvice(queue, { confidence: 0.9, forecast: false }),
      true,
    );
    const deadlineRule = await withRule((queue) => byDeadline(queue, MARGIN));
    const lengths: QueueResult[] = [];
    for (const jobs of JOBS_PER_REPLICA) lengths.push(await withRule(() => byLength(jobs)));
    const byLengthMissed = missedAtCost(lengths, advice.cost);
    compared.push([
      name,
      ...[advice, deadlineRule].map(
        ({ missedShare, cost }) => `${percent(missedShare)} at ${cost.toFixed(2)}`,
      ),
      byLengthMissed === undefined ? 'costs more' : percent(byLengthMissed),
    ]);
  }
  const kept: number[][] = [];
  for (const recording of recordings) kept.push(await promisesKept(recording, 'second'));
  promised.push([
    folder,
    ...BACKLOGS.map((_, index) => percent(mean(kept.map((shares) => shares[index]!)), 0)),
  ]);
}

printTable(['missed, at cost', 'advice', 'deadline rule', "queue length, at the advice's cost"], compared);
printTable(
  ['90 % promises kept', ...BACKLOGS.map(({ jobs, replicas }) => `${jobs} on ${replicas}`)],
  promised,
);
