// Replays the job logs of batch systems through Forerun. The job's name is its user. Each is predicted when it is
// submitted, from the jobs that had ended by then, and the first 1,000 are not scored.
// usage: clusters FILE_OR_FOLDER… [--jobs N]
// A file is in the Standard Workload Format, or a CSV of time,end,seconds,user,group,app,queue,processors,limit.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { Forerun, readRuns, type Tuple } from '../src/index.js';
import { mean } from '../src/core/statistics.js';

interface Job {
  user: string;
  /** Epoch milliseconds. */
  submitted: number;
  end: number;
  run: Tuple;
}

const UNSCORED = 1000;
/** A user with fewer runs than this that have ended is young. */
const FEW = 5;
/** The guess of the simple rules when they know nothing. */
const DEFAULT_SECONDS = 600;

function readCsv(path: string): Job[] {
  const [header, ...lines] = readFileSync(path, 'utf8').trim().split(/\r?\n/);
  const names = header!.split(',');
  return lines.map((line) => {
    const cells = line.split(',').flatMap((cell, index) => (cell ? [[names[index]!, cell] as const] : []));
    const { time, end, seconds, limit, ...labels } = Object.fromEntries(cells);
    const limitSeconds = limit === undefined ? undefined : Number(limit);
    const run = {
      time: 1000 * (Number(end) - Number(seconds)),
      seconds: Number(seconds),
      labels,
      limitSeconds,
    };
    return { user: labels.user ?? 'unknown', submitted: 1000 * Number(time), end: 1000 * Number(end), run };
  });
}

/** The importer gives a run's start, so these jobs are predicted when they start. As in the CSV, all count as ok. */
async function readSwf(path: string, most: number): Promise<Job[]> {
  const jobs: Job[] = [];
  for await (const { job, run } of readRuns(path)) {
    const { time, seconds, labels, limitSeconds } = run;
    if (time === undefined || seconds === 0) continue;
    jobs.push({
      user: job,
      submitted: time,
      end: time + 1000 * seconds,
      run: { time, seconds, labels, limitSeconds },
    });
    if (jobs.length >= most) break;
  }
  return jobs.sort((a, b) => a.submitted - b.submitted);
}

async function replay(jobs: Job[]): Promise<Record<string, number>> {
  const forerun = await Forerun.open({ store: ':memory:', probe: false });
  const byEnd = [...jobs.keys()].sort((a, b) => jobs[a]!.end - jobs[b]!.end);
  const latest = new Map<string, number[]>();
  const scores: { error: number; typical: number; rule: number; inside: number; known: number }[] = [];
  const began = process.cpuUsage();
  let ended = 0;
  for (const [index, { user, submitted, run }] of jobs.entries()) {
    for (; byEnd[ended]! < index && jobs[byEnd[ended]!]!.end <= submitted; ended++) {
      const done = jobs[byEnd[ended]!]!;
      await forerun.record(done.user, done.run);
      latest.set(done.user, [...(latest.get(done.user) ?? []), done.run.seconds].slice(-FEW));
    }
    const { seconds, labels, limitSeconds } = run;
    const prediction = await forerun.predict(user, { time: submitted, labels, limitSeconds });
    if (index < UNSCORED) continue;
    const own = latest.get(user);
    const errorOf = (guess = limitSeconds ?? DEFAULT_SECONDS): number =>
      Math.abs(Math.log(Math.min(guess, limitSeconds ?? Infinity) / seconds));
    scores.push({
      error: errorOf(prediction?.quantile(0.5)),
      typical: errorOf(prediction?.seconds),
      rule: errorOf(own && mean(own.slice(-2))),
      inside: Number(prediction !== undefined && prediction.low <= seconds && seconds <= prediction.high),
      known: own?.length ?? 0,
    });
  }
  const { user, system } = process.cpuUsage(began);
  await forerun.close();
  const fresh = scores.filter(({ known }) => known === 0);
  const young = scores.filter(({ known }) => known > 0 && known < FEW);
  return {
    'log error': mean(scores.map(({ error }) => error)),
    'of seconds': mean(scores.map(({ typical }) => typical)),
    'last two': mean(scores.map(({ rule }) => rule)),
    'in range': mean(scores.map(({ inside }) => inside)),
    'new users': mean(fresh.map(({ error }) => error)),
    'new, limit': mean(fresh.map(({ rule }) => rule)),
    'new, in range': mean(fresh.map(({ inside }) => inside)),
    'young, in range': mean(young.map(({ inside }) => inside)),
    'CPU ms a run': (user + system) / 1000 / jobs.length,
  };
}

const { values, positionals } = parseArgs({ options: { jobs: { type: 'string' } }, allowPositionals: true });
const most = Number(values.jobs ?? 10_000);
if (positionals.length === 0 || !(most > UNSCORED)) {
  console.error(`Give job logs, or folders of them, and more than ${UNSCORED} for --jobs`);
  process.exit(2);
}
const paths = positionals.flatMap((path) =>
  statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : path,
);
const table = new Map<string, Record<string, number>>();
for (const path of paths) {
  const jobs = path.endsWith('.csv') ? readCsv(path).slice(0, most) : await readSwf(path, most);
  table.set(basename(path), await replay(jobs));
}
const rows = [...table.values()];
const columns = Object.keys(rows[0]!);
table.set('mean', Object.fromEntries(columns.map((name) => [name, mean(rows.map((row) => row[name]!))])));
const shown = (row: Record<string, number>): Record<string, number> =>
  Object.fromEntries(columns.map((name) => [name, Number(row[name]!.toFixed(3))]));
console.table(Object.fromEntries([...table].map(([name, row]) => [name, shown(row)])));
