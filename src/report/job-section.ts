import { formatDuration, formatInstant } from '../core/format.js';
import { PROBE_KINDS, succeeded } from '../core/run.js';
import { median } from '../core/statistics.js';
import { type Health, healthOf, stateName, worstFirst } from '../jobs/health/health.js';
import { JobHistory as StoredHistory } from '../jobs/history/job-history.js';
import type { Scorecard } from '../model/scorecard.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { JobSummary, RangeOptions, StoredRun } from '../store/types.js';
import { labelEffects, sensitivity } from './causes.js';
import {
  about,
  chart,
  counted,
  markup,
  type Markup,
  newest,
  note,
  percent,
  period,
  rounded,
  type Section,
  table,
} from './html.js';
import { type JobHistory, jobHistory, type Origin, scoresOf, slowdowns } from './job-history.js';
import { executionSections, stepsOf, type TimedStep } from './pipeline-section.js';

const RECENT_RUNS = 20;
const MOST_SHIFTS = 8;
const ENDINGS = { ok: 'took', failed: 'failed after', killed: 'killed after', timeout: 'timed out after' };
const ORIGIN_LABELS: Record<Origin, string> = { stored: 'Made live', replayed: 'Replayed' };

/** The unwell first, and then the executions of pipelines that their runs were steps of. */
export async function jobSections(
  store: TupleStore,
  jobs: JobSummary[],
  range: RangeOptions,
): Promise<Section[]> {
  const sections: (Section & Health)[] = [];
  const steps: TimedStep[][] = [];
  for (const job of jobs) {
    const runs = await store.read(job.name, { ...range, all: true });
    // The state and the headline figures are what `forerun jobs` shows, whatever part of the history `runs` are.
    const stored = new StoredHistory(job.name);
    const health = healthOf(job.name, await stored.update(store, range.signal), Date.now());
    // A job that has stopped running is shown although `since` leaves none of its runs.
    if (runs.length === 0 && health.state === 'ok') continue;
    const history = await jobHistory(runs, job.model, range.signal);
    const scorecard = await stored.scorecard(store, range.signal);
    sections.push({ ...health, ...jobSection(job, history, health, scorecard) });
    steps.push(stepsOf(job.name, runs));
  }
  return [...sections.sort(worstFirst), ...executionSections(steps.flat())];
}

function jobSection(job: JobSummary, history: JobHistory, health: Health, scorecard: Scorecard): Section {
  const runs = history.runs.map(({ run }) => run);
  const latest = scorecard.accuracy();
  const { failed = 0, timedOut = 0 } = scorecard.unfinished() ?? {};
  const recent = runs
    .filter(succeeded)
    .slice(-RECENT_RUNS)
    .map(({ seconds }) => seconds);
  const typical = recent.length === 0 ? undefined : formatDuration(median(recent));
  const scored = latest ? `over the last ${counted(latest.runs, 'run')}` : 'needs two successful runs';
  const endings = `${percent(failed, 0)} failed, ${percent(timedOut, 0)} timed out`;
  const figures = [
    ['Typical time', typical, typical ? `median of the last ${recent.length}` : 'no run has succeeded'],
    ['Prediction error', percent(latest?.error), scored],
    ['“Same as last run”', percent(latest?.lastRunError), 'the error to beat'],
    ['Inside the range', percent(latest?.coverage, 0), '90\u00a0% is ideal'],
    ['Unsuccessful', percent(failed + timedOut, 0), failed + timedOut > 0 ? endings : 'of the latest runs'],
  ];
  const parts = [sensitivity(history), accuracy(history), labelEffects(history), shiftTable(history)];
  const body = markup`${aboutRuns(job, runs)}
${health.reason && markup`<p class="health">${stateOf(health)}</p>`}
<dl class="figures">${figures.map(([label, value = '–', remark]) => markup`<div><dt>${label}</dt><dd><b>${value}</b><small>${remark}</small></dd></div>`)}</dl>
${runs.length > 0 && chart('job', `Predicted and measured run times of ${job.name}`, chartData(history))}
<div class="pair">${parts.map((part) => part && markup`<div>${part}</div>`)}</div>`;
  const state = { Job: job.name, State: stateOf(health), 'Last run': lastRunOf(health) };
  const summary = { ...state, Runs: runs.length, Typical: typical, Error: percent(latest?.error) };
  return { kind: 'job', summary, body };
}

function stateOf(health: Health): Markup {
  return markup`<b class="state ${health.state}">${stateName(health)}</b>${health.reason && markup` <small>${health.reason}</small>`}`;
}

function lastRunOf({ lastRun }: Health): Markup | undefined {
  if (!lastRun) return undefined;
  const { time, seconds, outcome } = lastRun;
  return markup`${minuteOf(time)} <small>${ENDINGS[outcome]} ${formatDuration(seconds)}</small>`;
}

function minuteOf(time: number | undefined): Markup | undefined {
  return time === undefined ? undefined : markup`<time>${formatInstant(time).slice(0, -3)}</time>`;
}

function shiftTable({ shifts, runs }: JobHistory): Markup | undefined {
  if (shifts.length === 0) return undefined;
  const rows = shifts.slice(-MOST_SHIFTS).map(({ index, before, after }) => {
    const started = minuteOf(runs[index]!.run.time);
    return [index + 1, started, formatDuration(before), formatDuration(after)];
  });
  return markup`<h3>Lasting changes</h3>${table(['From run', 'Started', 'Before', 'After'], rows, 2)}
<p class="note">Changes of its typical time that size, labels and probes do not account for, dashed in the chart.</p>`;
}

function aboutRuns(job: JobSummary, runs: StoredRun[]): Markup {
  const hosts = new Set(runs.map(({ host }) => host).filter((host) => host !== undefined));
  const unsuccessful = runs.filter((run) => !succeeded(run)).length;
  return about(
    newest(runs.length, job.runs, 'run'),
    unsuccessful > 0 && `${unsuccessful.toLocaleString('en-US')} unsuccessful`,
    hosts.size > 0 && (hosts.size === 1 ? `on ${[...hosts][0]}` : `on ${hosts.size} hosts`),
    period(runs.map(({ time }) => time).filter((time) => time !== undefined)),
  );
}

function chartData({ runs: entries, shifts }: JobHistory): object {
  const runs = entries.map(({ run }) => run);
  const hosts = new Map<string | undefined, number>();
  const column = (key: 'seconds' | 'low' | 'high'): (number | null)[] =>
    entries.map(({ predicted }) => rounded(predicted?.[key]));
  const probes = PROBE_KINDS.filter((kind) => runs.some(({ probe }) => probe?.[kind] !== undefined));
  const ifMeasured = (values: (number | undefined)[]): (number | null)[] | undefined =>
    values.some((value) => value !== undefined) ? values.map(rounded) : undefined;
  const coresOf = ({ usage, seconds }: StoredRun): number | undefined =>
    usage?.cpuSeconds === undefined || seconds === 0 ? undefined : usage.cpuSeconds / seconds;
  return {
    shifts: shifts.map(({ index }) => index),
    memory: ifMeasured(runs.map(({ usage }) => usage?.peakMemory)),
    cores: ifMeasured(runs.map(coresOf)),
    second: runs.map(({ time }) => (time === undefined ? null : Math.floor(time / 1000))),
    host: runs.map(({ host }) => hosts.get(host) ?? hosts.set(host, hosts.size).size - 1),
    hosts: [...hosts.keys()],
    measured: runs.map(({ seconds }) => rounded(seconds)),
    // One letter a run: that of its outcome, or m for out of memory.
    outcome: runs.map(({ outcome, usage }) => (usage?.outOfMemory ? 'm' : outcome[0])).join(''),
    origin: entries.map(({ predicted }) => predicted?.origin[0] ?? '-').join(''),
    predicted: column('seconds'),
    low: column('low'),
    high: column('high'),
    probes: Object.fromEntries(probes.map((kind) => [kind, slowdowns(runs, kind).map(rounded)])),
  };
}

function accuracy(history: JobHistory): Markup {
  const heading = markup`<h3>Error beside the trivial rules</h3>`;
  const columns = (['stored', 'replayed'] as const)
    .map((origin) => ({ origin, scores: scoresOf(history, origin) }))
    .filter(({ scores }) => scores[0]!.scored > 0);
  if (columns.length === 0) return markup`${heading}${note('Predictions start once a run has succeeded.')}`;
  const rows = columns[0]!.scores.map(({ name }, row) => [
    name.replace(/^last run$/, 'same as last run'),
    ...columns.map(({ scores }) => {
      const { error } = scores[row]!;
      return scores.every((other) => error! <= other.error!)
        ? markup`<b>${percent(error)}</b>`
        : percent(error);
    }),
  ]);
  rows.push(['inside the range', ...columns.map(({ scores }) => percent(scores[0]!.coverage))]);
  const header = columns.map(
    ({ origin, scores }) => markup`${ORIGIN_LABELS[origin]}<br>${counted(scores[0]!.scored, 'run')}`,
  );
  const replayed =
    columns.some(({ origin }) => origin === 'replayed') &&
    ' Runs stored without a prediction, such as imported ones, were replayed: each predicted from the runs that had ended when it started.';
  return markup`${heading}${table(['Prediction', ...header], rows)}
${note('Mean of |measured − predicted| / measured, over the whole history.', replayed)}`;
}
