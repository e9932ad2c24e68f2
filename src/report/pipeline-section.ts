import { formatDuration, formatInstant } from '../core/format.js';
import { succeeded } from '../core/run.js';
import { groupBy } from '../core/statistics.js';
import type { StoredRun } from '../store/types.js';
import { about, counted, markup, type Markup, note, type Section, ticks } from './html.js';

/** A run that was a step of a pipeline. */
export interface TimedStep {
  job: string;
  start: number;
  end: number;
  run: StoredRun;
}

/** Beyond these a page grows slow, and the oldest executions are left out. */
const MOST = { executions: 100, steps: 50_000 };
/** A job's row is as high as its steps that ran at once, within these pixels. */
const LANE_PIXELS = 14;
const HIGHEST_ROW_PIXELS = 112;

export function stepsOf(job: string, runs: StoredRun[]): TimedStep[] {
  return runs
    .filter(({ execution, time }) => execution !== undefined && time !== undefined)
    .map((run) => ({ job, start: run.time!, end: run.time! + 1000 * run.seconds, run }));
}

/** From the steps of all jobs, the newest execution first. */
export function executionSections(all: TimedStep[]): Section[] {
  const inOrder = all.toSorted((one, other) => one.start - other.start);
  const executions = [...groupBy(inOrder, ({ run }) => run.execution!)].reverse();
  let room = MOST.steps;
  const shown = executions.filter(
    ([, steps], index) => index === 0 || (index < MOST.executions && (room -= steps.length) > 0),
  );
  const leftOut = executions.length - shown.length;
  return shown.map(([name, steps], index) => section(name, steps, index === shown.length - 1 ? leftOut : 0));
}

function section(name: string, steps: TimedStep[], leftOut: number): Section {
  const start = steps[0]!.start;
  const spanMs = steps.reduce((latest, { end }) => Math.max(latest, end), start) - start;
  const unsuccessful = steps.filter(({ run }) => !succeeded(run)).length;
  const rows = [...groupBy(steps, ({ job }) => job)].map(
    ([job, own]) => markup`<span>${job}</span>${row(own, start, spanMs || 1)}`,
  );
  const took = formatDuration(spanMs / 1000);
  const red = unsuccessful > 0 && `${unsuccessful} unsuccessful, in red`;
  const body = markup`${about(counted(steps.length, 'step'), `started ${formatInstant(start)}`, `took ${took}`, red)}
<div class="timeline">${rows}
<span></span>${ticks(spanMs / 1000)}</div>
${leftOut > 0 && note(markup`${counted(leftOut, 'older execution')} left out; choose by <code>--job</code>.`)}`;
  const summary = { 'Pipeline execution': name, Steps: steps.length, Unsuccessful: unsuccessful, Took: took };
  return { kind: 'execution', summary, body };
}

function row(steps: TimedStep[], origin: number, spanMs: number): Markup {
  const lanes = lanesOf(steps);
  const count = lanes.reduce((most, lane) => Math.max(most, lane), 0) + 1;
  const share = (part: number, whole: number): string => `${((100 * part) / whole).toFixed(2)}%`;
  const bars = steps.map(({ start, end, run }, index) => {
    const place = `left:${share(start - origin, spanMs)};width:${share(end - start, spanMs)};top:${share(lanes[index]!, count)}`;
    const title = [
      `${run.outcome} after ${formatDuration(run.seconds)}`,
      run.predicted && `predicted ${formatDuration(run.predicted.seconds)}`,
      run.host,
      ...Object.entries(run.labels ?? {}).map(([name, value]) => `${name}=${value}`),
    ];
    return markup`<i class="${succeeded(run) ? '' : 'bad'}" style="${place}" title="${title.filter(Boolean).join(' · ')}"></i>`;
  });
  const height = Math.min(count * LANE_PIXELS, HIGHEST_ROW_PIXELS);
  return markup`<div class="steps" style="height:${height}px;--lanes:${count}">${bars}</div>`;
}

/** For each step, in order of start, the first lane that is free. More lanes than pixels would not show. */
function lanesOf(steps: TimedStep[]): number[] {
  const ends: number[] = [];
  return steps.map(({ start, end }, index) => {
    const free = ends.findIndex((busyUntil) => busyUntil <= start);
    const lane = free >= 0 ? free : ends.length < HIGHEST_ROW_PIXELS ? ends.length : index % ends.length;
    ends[lane] = Math.max(ends[lane] ?? end, end);
    return lane;
  });
}
