// Replica advice beside scaling on queue length, on recorded run times; and how often a 90 % promise is kept.
//   npm run bench -- autoscaling --data DIR
import { parseArgs } from 'node:util';
import { mean, sum } from '../src/core/statistics.js';
import { BACKLOGS, promisesKept } from './scheduling/promises.js';
import type { Queue, QueueResult } from './scheduling/queue.js';
import { FOLDERS, queueOf, readRecordings } from './scheduling/run-scenarios.js';
import { scaleOnAdvice, scaleOnLength } from './scheduling/scalers.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({ options: { data: { type: 'string' } } });
if (!values.data)
  throw new Error('Give --data DIR, a folder that holds runs/{contended,azure,history}/*.csv');

/** Seeds below 100 served during development. */
const SEEDS = [1001, 2001];
/** Scale-down windows, in mean run times. */
const WINDOWS = [0, 1];
const JOBS_PER_REPLICA = [1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.75, 3, 3.5, 4, 4.5, 5, 6, 8];

async function averageOver(
  queues: Queue[],
  scale: (queue: Queue) => Promise<QueueResult>,
): Promise<QueueResult> {
  const results: QueueResult[] = [];
  for (const queue of queues) results.push(await scale(queue));
  const all = (figure: keyof QueueResult) => results.map((result) => result[figure]);
  return {
    missedShare: mean(all('missedShare')),
    cost: mean(all('cost')),
    replicaHours: sum(all('replicaHours')),
  };
}

/** The fewest misses that any setting, or any mix of two, has at no more than `cost`: tuning with hindsight. */
function bestAtCost(results: QueueResult[], cost: number): QueueResult {
  const mixes = results.flatMap((cheap) =>
    results.map((dear) => {
      const way = dear.cost > cheap.cost ? Math.min(1, (cost - cheap.cost) / (dear.cost - cheap.cost)) : 0;
      const between = (figure: keyof QueueResult) => cheap[figure] + way * (dear[figure] - cheap[figure]);
      return cheap.cost <= cost
        ? [
            {
              missedShare: between('missedShare'),
              cost: between('cost'),
              replicaHours: between('replicaHours'),
            },
          ]
        : [];
    }),
  );
  const cheapest = results.reduce((one, other) => (other.cost < one.cost ? other : one));
  return mixes
    .flat()
    .reduce(
      (one, other) => ((other.missedShare - one.missedShare || other.cost - one.cost) < 0 ? other : one),
      cheapest,
    );
}

const cells = ({ missedShare, cost, replicaHours }: QueueResult) => [
  percent(missedShare),
  cost.toFixed(2),
  replicaHours.toPrecision(3),
];
const compared = WINDOWS.map(() => [] as { name: string; advice: QueueResult; length: QueueResult }[]);
const promised: string[][] = [];
for (const folder of FOLDERS) {
  const recordings = await readRecordings(values.data, folder);
  const groups = {
    [`${folder}, one kind a queue`]: SEEDS.flatMap((seed) =>
      recordings.map((one, index) => queueOf([one], seed + index)),
    ),
    [`${folder}, kinds mixed`]: SEEDS.flatMap((seed) =>
      [0, 1].map((index) => queueOf(recordings, seed + index)),
    ),
  };
  for (const [name, queues] of Object.entries(groups)) {
    const byLength: QueueResult[] = [];
    for (const [index, window] of WINDOWS.entries()) {
      for (const jobs of JOBS_PER_REPLICA)
        byLength.push(await averageOver(queues, (queue) => scaleOnLength(queue, jobs, window)));
      const advice = await averageOver(queues, (queue) => scaleOnAdvice(queue, 0.9, window));
      compared[index]!.push({ name, advice, length: bestAtCost(byLength.splice(0), advice.cost) });
    }
  }
  const kept: number[][] = [];
  for (const recording of recordings) kept.push(await promisesKept(recording, 'second'));
  promised.push([
    folder,
    ...BACKLOGS.map((_, index) => percent(mean(kept.map((shares) => shares[index]!)), 0)),
  ]);
}

for (const [index, rows] of compared.entries()) {
  const overall = (side: 'advice' | 'length') => [
    percent(mean(rows.map((row) => row[side].missedShare))),
    mean(rows.map((row) => row[side].cost)).toFixed(2),
    '',
  ];
  printTable(
    [
      `window of ${WINDOWS[index]}`,
      'advice: missed',
      'cost',
      'replica-hours',
      'queue length: missed',
      'cost',
      'replica-hours',
    ],
    [
      ...rows.map(({ name, advice, length }) => [name, ...cells(advice), ...cells(length)]),
      ['mean', ...overall('advice'), ...overall('length')],
    ],
  );
}
printTable(
  ['90 % promises kept', ...BACKLOGS.map(({ jobs, replicas }) => `${jobs} on ${replicas}`)],
  promised,
);
