// Sizes the memory of recorded workflow tasks, each from the tasks of its job that had ended when it started; with
// fewer than three it is not scored. An attempt that is too small costs its reservation for the task's whole time.
// usage: limits-memory FOLDER [--confidence 0.9,0.99]
// The folder holds CSV files of time,end,job,size,seconds,peak_memory,asked_memory.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { mean } from '../src/core/statistics.js';
import { Forerun, type Tuple } from '../src/index.js';

type Task = Record<'time' | 'end' | 'size' | 'seconds' | 'peak_memory' | 'asked_memory', number> & {
  job: string;
};

/** Bytes for a task, given the tasks that have ended and the reservation that it was just killed at. */
type Method = (task: Task, past: Task[], killedAt?: number) => Promise<number> | number;

const LEAST_PAST = 3;

function readTasks(path: string): Task[] {
  const [names, ...rows] = readFileSync(path, 'utf8')
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(','));
  const entry = (cell: string, index: number): unknown[] => [
    names![index],
    names![index] === 'job' ? cell : Number(cell),
  ];
  return rows.map((row) => Object.fromEntries(row.map(entry)) as Task).sort((a, b) => a.time - b.time);
}

async function score(tasks: Task[], method: Method): Promise<{ ratio: number; killed: number }> {
  let [reserved, used, killed, scored] = [0, 0, 0, 0];
  const byEnd = tasks.toSorted((a, b) => a.end - b.end);
  for (const task of tasks) {
    const past = byEnd.filter(({ job, end }) => job === task.job && end <= task.time);
    if (past.length < LEAST_PAST) continue;
    let request = await method(task, past);
    scored++;
    used += task.peak_memory * task.seconds;
    if (request < task.peak_memory) killed++;
    for (; request < task.peak_memory; request = await method(task, past, request))
      reserved += request * task.seconds;
    reserved += request * task.seconds;
  }
  return { ratio: reserved / used, killed: killed / scored };
}

function recommending(forerun: Forerun, file: string, confidence: number | undefined): Method {
  const learnt = new Map<string, number>();
  return async (task, past, killedAt) => {
    const job = `${file} ${task.job} ${confidence}`;
    for (const { time, size, seconds, peak_memory: peakMemory } of past.slice(learnt.get(job)))
      await forerun.record(job, { time: 1000 * time, size, seconds, usage: { peakMemory } });
    learnt.set(job, past.length);
    const after: Partial<Tuple> | undefined =
      killedAt === undefined
        ? undefined
        : { outcome: 'killed', usage: { peakMemory: killedAt, outOfMemory: true } };
    return (await forerun.recommend(job, { size: task.size, confidence, after })).memory!;
  };
}

const largest =
  (margin: number): Method =>
  (_, past, killedAt) =>
    killedAt ? 2 * killedAt : margin * Math.max(...past.map((task) => task.peak_memory));

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { confidence: { type: 'string', default: '0.8,0.9,0.95,default,0.999' } },
});
const [folder] = positionals;
if (folder === undefined) throw new Error('usage: limits-memory FOLDER [--confidence 0.9,0.99]');
const traces = readdirSync(folder)
  .filter((file) => file.endsWith('.csv'))
  .sort();
const forerun = await Forerun.open({ store: ':memory:', probe: false });
const methods = new Map<string, (file: string) => Method>();
methods.set('what was asked for', () => (task, _, killedAt) => (killedAt ? 2 * killedAt : task.asked_memory));
for (const margin of [1.05, 1.1, 1.15]) methods.set(`the largest × ${margin}`, () => largest(margin));
for (const text of values.confidence.split(','))
  methods.set(`forerun, ${text}`, (file) => recommending(forerun, file, Number(text) || undefined));

const table: Record<string, object> = {};
for (const [name, methodFor] of methods) {
  const scores = [];
  for (const file of traces) scores.push(await score(readTasks(join(folder, file)), methodFor(file)));
  const text = (ratio: number, killed: number): string =>
    `${ratio.toFixed(3)}×, ${(100 * killed).toFixed(1)} %`;
  table[name] = {
    'reserved / used, killed': text(
      Math.exp(mean(scores.map(({ ratio }) => Math.log(ratio)))),
      mean(scores.map(({ killed }) => killed)),
    ),
    ...Object.fromEntries(scores.map(({ ratio, killed }, index) => [traces[index]!, text(ratio, killed)])),
  };
}
console.table(table);
await forerun.close();
