import { checkInteger, checkName, checkSignal, checkTime, invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import type { ScalingReplay } from '../evaluate/scaling/replay-scaling.js';
import { TupleStore } from '../store/tuple-store.js';
import type { Section } from './html.js';

/** Settings of {@link renderReport}. */
export interface ReportOptions {
  /** The jobs to show. With neither these nor `workloads`, all of both. */
  jobs?: readonly string[];
  /** The workloads to show. */
  workloads?: readonly string[];
  /** Only what happened from this instant on. */
  since?: number;
  /** The most runs of one job, and samples of one workload: the newest. Default 100,000. */
  limit?: number;
  /** A back-test to draw as well, from `replayScaling`. */
  scaling?: ScalingReplay;
  /** Default `forerun report`. */
  title?: string;
  signal?: AbortSignal;
}

/** More events than this cannot be told apart on a chart. */
const MOST_EVENTS = 5000;

/** One HTML document, with charts, that needs no network and no other file. It changes nothing in the store. */
export async function renderReport(store: TupleStore, options: ReportOptions = {}): Promise<string> {
  if (!(store instanceof TupleStore)) throw invalid('store', 'an open TupleStore', typeof store);
  const {
    since,
    limit = 100_000,
    title = 'forerun report',
    signal,
  } = checkOptions('renderReport', options, [
    'jobs',
    'workloads',
    'since',
    'limit',
    'scaling',
    'title',
    'signal',
  ]);
  checkSignal(signal);
  if (since !== undefined) checkTime('since', since);
  const range = { since, limit: checkInteger('limit', limit, 1), signal };
  checkName('title', title);
  const some = options.jobs !== undefined || options.workloads !== undefined ? [] : undefined;
  const jobs = chosen('job', await store.jobs({ signal }), options.jobs ?? some);
  const workloads = chosen('workload', await store.workloads({ signal }), options.workloads ?? some);
  const [{ JobHistory }, { worstFirst }, { jobSection }, { workloadSection }, { Executions }, { page }] =
    await Promise.all([
      import('../jobs/history/job-history.js'),
      import('../jobs/health/health.js'),
      import('./job-section.js'),
      import('./workload-section.js'),
      import('./pipeline-section.js'),
      import('./page.js'),
    ]);
  const jobSections = [];
  const executions = new Executions();
  for (const job of jobs) {
    const runs = await store.read(job.name, { ...range, all: true });
    executions.add(job.name, runs);
    // A job that has stopped running is shown although `since` leaves none of its runs.
    const section = await jobSection(job, runs, await new JobHistory(job.name).update(store, signal), signal);
    if (runs.length > 0 || section.state !== 'ok') jobSections.push(section);
  }
  const workloadSections: Section[] = [];
  for (const workload of workloads) {
    const samples = await store.readSamples(workload.name, range);
    const events = await store.readEvents(workload.name, { ...range, limit: MOST_EVENTS });
    if (samples.length + events.length > 0)
      workloadSections.push(await workloadSection(workload, samples, events, signal));
  }
  const queues = options.scaling
    ? [(await import('./scaling-section.js')).scalingSection(options.scaling)]
    : [];
  return page(title, jobSections.sort(worstFirst), executions.sections(), workloadSections, queues);
}

function chosen<Item extends { name: string }>(kind: string, all: Item[], names?: readonly string[]): Item[] {
  if (names === undefined) return all;
  const given: unknown = names;
  if (!Array.isArray(given)) throw invalid(`${kind}s`, 'an array of names', names);
  return [...new Set(names)].map((name) => {
    const item = all.find((each) => each.name === name);
    if (item) return item;
    throw new ForerunError('NOT_FOUND', `The store has no ${kind} "${checkName(kind, name)}"`);
  });
}
