// The two commands that tell how jobs are doing: `jobs` and `check`.
import type { Command } from 'commander';
import { codeOf } from '../../core/errors.js';
import { type Health, stateName } from '../../jobs/health/health.js';
import type { Forerun } from '../../jobs/forerun.js';
import { type Accuracy, MOST_SCORES, Scorecard } from '../../model/scorecard.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { JobSummary } from '../../store/types.js';
import { duration, instant, percent } from '../describe.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { EXIT, formatRows, noHistory, print, printable, printJson } from '../output.js';
import { readingForerun, readingStore, refuse } from '../with-store.js';

const FLAGS = {
  workloads: flag('--workloads', 'list the watched and imported workloads instead'),
  json: jsonFlag(),
};
type Flags = FlagsOf<typeof FLAGS>;

type Unfinished = Partial<Pick<Accuracy, 'failed' | 'timedOut'>>;
type Job = JobSummary & Omit<Health, 'job'> & Unfinished & { typicalSeconds?: number; accuracy?: Accuracy };

const HELP = `
"failed" (or killed) and "timed out" are shares of the last 100 runs. "error" is
their mean of |measured − predicted| / measured, and "as last run" the same for simply
expecting the last run's time. "in range" is the share inside the predicted range,
which a run that timed out is not; 90 % is ideal.`;

const CHECK_HELP = `
It prints a line for each job that is failing, timing out, missing, slower or
near its limit, and nothing when all are well, so cron mails only bad news.

Exit codes: 0 if all are well; 4 if one is not; 3 if a job, or the store, has no
runs; 1 if the store cannot be read.`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('list the jobs, the unwell first, and how well each has been predicted')
    .addHelpText('after', HELP)
    .action((flags: Flags) => (flags.workloads ? listWorkloads : listJobs)(flags));
}

export function defineCheck(command: Command): void {
  addFlags(command, { json: jsonFlag() })
    .description('say which jobs are unwell, for cron and CI')
    .argument('[jobs...]', 'the jobs to check (default: all)')
    .addHelpText('after', CHECK_HELP)
    .action(check);
}

async function listWorkloads(flags: Flags): Promise<void> {
  const workloads = await readingStore(flags.store, (store) => store.workloads());
  if (flags.json) return printJson(workloads);
  if (workloads.length === 0) return print('No workloads yet. Start with: forerun watch --help');
  const rows = workloads.map(({ name, lastTime, samples }) => ({
    workload: name,
    'last sample': instant(lastTime),
    samples,
  }));
  print(formatRows(rows, 2));
}

async function listJobs(flags: Flags): Promise<void> {
  const jobs = await readingForerun({ store: flags.store }, readJobs, refuse);
  if (flags.json) return printJson(jobs);
  if (jobs.length === 0) return print('No jobs yet. Start with: forerun run --job NAME -- COMMAND');
  const rows = jobs.map((job) => ({
    job: job.name,
    state: stateName(job),
    'last run': instant(job.lastTime),
    model: job.model ?? 'default',
    runs: job.runs,
    failed: percent(job.failed, 0),
    'timed out': percent(job.timedOut, 0),
    'next run': duration(job.typicalSeconds),
    error: percent(job.accuracy?.error),
    'as last run': percent(job.accuracy?.lastRunError),
    'in range': percent(job.accuracy?.coverage, 0),
  }));
  print(formatRows(rows, 4));
  const reasons = jobs.flatMap(({ name, reason }) => (reason ? printable(`${name}: ${reason}`) : []));
  if (reasons.length > 0) print(`\n${reasons.join('\n')}`);
}

async function readJobs(forerun: Forerun, store: TupleStore): Promise<Job[]> {
  const summaries = new Map((await store.jobs()).map((job) => [job.name, job]));
  const jobs: Job[] = [];
  for (const { job: name, ...health } of await forerun.health()) {
    const summary = summaries.get(name);
    if (!summary) continue;
    const typicalSeconds = (await forerun.predict(name, { probe: false }))?.seconds;
    const accuracy = await forerun.accuracy(name);
    const { failed, timedOut } = accuracy ?? (await unfinished(store, name));
    jobs.push({ ...summary, ...health, failed, timedOut, typicalSeconds, accuracy });
  }
  return jobs;
}

/** For a job that has no accuracy yet, such as one that has never succeeded. */
async function unfinished(store: TupleStore, job: string): Promise<Unfinished> {
  const scorecard = new Scorecard();
  for (const run of await store.read(job, { all: true, limit: MOST_SCORES })) scorecard.add(run, undefined);
  return scorecard.unfinished() ?? {};
}

async function check(jobs: string[], { json, store }: Flags): Promise<void> {
  const options = jobs.length > 0 ? { jobs } : {};
  const all = await readingForerun({ store }, (forerun) => forerun.health(options), refuse).catch(
    (error: Error) => {
      throw codeOf(error) === 'NOT_FOUND' ? noHistory(error.message) : error;
    },
  );
  const unwell = all.filter(({ state }) => state !== 'ok');
  if (json) printJson(all);
  else for (const health of unwell) print(printable(`${health.job}: ${stateName(health)}: ${health.reason}`));
  if (unwell.length > 0) process.exitCode = EXIT.unwell;
  // Under cron, another user's empty store must not pass for good health.
  if (all.length === 0) throw noHistory('The store has no runs to check');
}
