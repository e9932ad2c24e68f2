// Back-tests of the advisor beside a tuned queue-length rule, with loose and tight deadlines; how often a 90 % promise
// is kept; or with --week, how long a back-test of a million jobs takes.
//   npm run bench -- autoscaling [--data DIR] [--seed N] [--week]
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { mean } from '../src/core/statistics.js';
import { type QueueRun, replayScaling, type ScalingScore } from '../src/index.js';
import { MADE_QUEUES, madeQueue } from './autoscaling/queues.js';
import { BACKLOGS, promisesKept, readRecordings } from './autoscaling/recordings.js';
import { percent, printTable } from './scheduling/tables.js';

const { values } = parseArgs({
  options: { data: { type: 'string' }, seed: { type: 'string', default: '1001' }, week: { type: 'boolean' } },
});

const SECONDS = 5 * 3600;
/** The recorded requests come this many times as close together. */
const COMPRESSION = 60;
const POOL = { concurrency: 4, withinSeconds: ({ job }: QueueRun): number => (job === '600 s' ? 3600 : 120) };
const STARTUPS = { loose: 30, tight: 120 };

function recordedQueue(data: string): QueueRun[] {
  const lines = readFileSync(join(data, 'queues/genai.csv'), 'utf8').trim().split('\n');
  const [head, ...rows] = lines.map((line) => line.split(','));
  const cell = (row: string[], name: string): string => row[head!.indexOf(name)]!;
  return rows
    .filter((row) => cell(row, 'ok') === '1')
    .map((row) => ({
      job: `${cell(row, 'kind')}/${cell(row, 'images')}`,
      time: (1000 * (Number(cell(row, 'time')) - Number(cell(rows[0]!, 'time')))) / COMPRESSION,
      seconds: Number(cell(row, 'seconds')),
    }))
    .filter(({ time, seconds }) => seconds > 0 && time < 1000 * SECONDS);
}

async function compare(): Promise<void> {
  const queues = new Map<string, QueueRun[]>(values.data ? [['recorded', recordedQueue(values.data)]] : []);
  for (const name of MADE_QUEUES) queues.set(name, madeQueue(name, SECONDS, Number(values.seed)));
  const rows: string[][] = [];
  for (const [deadline, startupSeconds] of Object.entries(STARTUPS)) {
    for (const [name, runs] of queues) {
      const { forerun, tuned } = await replayScaling(runs, { ...POOL, startupSeconds });
      const both = (show: (score: ScalingScore) => string | number): string =>
        `${show(forerun)} / ${show(tuned)}`;
      rows.push([
        `${name}, ${deadline}`,
        both(({ cost }) => cost.toFixed(2)),
        both(({ missedShare }) => percent(missedShare)),
        ...(['starts', 'peak', 'cut'] as const).map((figure) => both((score) => score[figure])),
      ]);
    }
  }
  printTable(['forerun / tuned rule', 'cost', 'missed', 'starts', 'peak', 'cut'], rows);
}

async function promises(data: string): Promise<void> {
  const rows: string[][] = [];
  for (const folder of ['contended', 'azure', 'history']) {
    const kept: number[][] = [];
    for (const recording of readRecordings(data, folder)) kept.push(await promisesKept(recording));
    rows.push([
      folder,
      ...BACKLOGS.map((_, index) => percent(mean(kept.map((shares) => shares[index]!)), 0)),
    ]);
  }
  printTable(['90 % promises kept', ...BACKLOGS.map(({ jobs, replicas }) => `${jobs} on ${replicas}`)], rows);
}

async function week(): Promise<void> {
  const runs = madeQueue('daily wave', 7 * 86_400, Number(values.seed));
  for (const [deadline, startupSeconds] of Object.entries(STARTUPS)) {
    const [start, cpu] = [performance.now(), process.cpuUsage()];
    const { jobs } = await replayScaling(runs, { ...POOL, startupSeconds });
    const [wall, user] = [(performance.now() - start) / 1e3, process.cpuUsage(cpu).user / 1e6];
    console.log(`${jobs} jobs, ${deadline} deadline: ${wall.toFixed(0)} s, ${user.toFixed(0)} s of CPU`);
  }
}

await (values.week ? week() : compare());
if (values.data && !values.week) await promises(values.data);
