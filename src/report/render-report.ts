import { checkInteger, checkName, checkObject, checkSignal, checkTime, invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { orDefault, readOptions } from '../core/options.js';
import { list, optional } from '../core/shapes.js';
import type { ScalingReplay } from '../evaluate/scaling/replay-scaling.js';
import { TupleStore } from '../store/tuple-store.js';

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

/** One HTML document, with charts, that needs no network and no other file. It changes nothing in the store. */
export async function renderReport(store: TupleStore, options: ReportOptions = {}): Promise<string> {
  if (!(store instanceof TupleStore)) throw invalid('store', 'an open TupleStore', typeof store);
  const { since, limit, title, signal, ...names } = readOptions('renderReport', options, {
    jobs: optional(list(checkName)),
    workloads: optional(list(checkName)),
    since: optional(checkTime),
    limit: orDefault((name, limit) => checkInteger(name, limit, 1), 100_000),
    scaling: optional(checkObject),
    title: orDefault(checkName, 'forerun report'),
    signal: (_, signal) => checkSignal(signal),
  });
  const none = (names.jobs ?? names.workloads) && [];
  const jobs = chosen('job', await store.jobs({ signal }), names.jobs ?? none);
  const workloads = chosen('workload', await store.workloads({ signal }), names.workloads ?? none);
  const range = { since, limit, signal };
  // These load on first use, which keeps importing the library quick.
  const [{ jobSections }, { workloadSection }, { scalingSection }, { page }] = await Promise.all([
    import('./job-section.js'),
    import('./workload-section.js'),
    import('./scaling-section.js'),
    import('./page.js'),
  ]);
  const sections = await jobSections(store, jobs, range);
  for (const workload of workloads) sections.push(...(await workloadSection(store, workload, range)));
  if (options.scaling) sections.push(scalingSection(options.scaling));
  return page(title, sections);
}

function chosen<Item extends { name: string }>(kind: string, all: Item[], names?: readonly string[]): Item[] {
  if (names === undefined) return all;
  return [...new Set(names)].map((name) => {
    const item = all.find((each) => each.name === name);
    if (item) return item;
    throw new ForerunError('NOT_FOUND', `The store has no ${kind} "${name}"`);
  });
}
