import { formatDuration, formatInstant } from '../core/format.js';
import { succeeded } from '../core/run.js';
import type { StoredRun } from '../store/types.js';
import { counted, markup, type Markup, type Section } from './html.js';

/** A run that was a step of a pipeline. */
export interface TimedStep {
  job: string;
  start: number;
  end: number;
  run: StoredRun;
}

export const PIPELINE_COLUMNS = ['Pipeline execution', 'Steps', 'Unsuccessful', 'Took'];

/** Beyond these a page grows slow, and the oldest executions are left out. */
const MOST = { executions: 100, steps: 50_000 };
/** A job's row is as high as its steps that ran at once, within these pixels. */
const LANE_PIXELS = 14;
const HIGHEST_ROW_PIXELS = 112;

/** Collects the steps of each pipeline execution from the runs of all jobs. */
export class Executions {
  readonly #steps = new Map<string, TimedStep[]>();

  add(job: string, runs: StoredRun[]): void {
    for (const run of runs) {
      if (run.execution === undefined || run.time === undefined) continue;
      const step = { job, start: run.time, end: run.time + 1000 * run.seconds, run };
      if (this.#steps.get(run.execution)?.push(step) === undefined) this.#steps.set(run.execution, [step]);
    }
  }

  /** The newest first. */
  sections(): Section[] {
    const all = [...this.#steps]
      .map(([name, steps]) => ({ name, steps: steps.sort((one, other) => one.start - other.start) }))
      .sort((one, other) => other.steps[0]!.start - one.steps[0]!.start);
    let room = MOST.steps;
    const shown = all.filter(
      ({ steps }, index) => index === 0 || (index < MOST.executions && (room -= steps.length) > 0),
    );
    const leftOut = all.length - shown.length;
    return shown.map(({ name, steps }, index) =>
      section(name, steps, index === shown.length - 1 ? leftOut : 0),
    );
  }
}

function section(name: string, steps: TimedStep[], leftOut: number): Section {
  const start = steps[0]!.start;
  const spanMs = steps.reduce((latest, { end }) => Math.max(latest, end), start) - start;
  const unsuccessful = steps.filter(({ run }) => !succeeded(run)).length;
  const byJob = new Map<string, TimedStep[]>();
  for (const step of steps) if (byJob.get(step.job)?.push(step) === undefined) byJob.set(step.job, [step]);
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(
    (share) => markup`<span>${share === 0 ? '0' : formatDuration((share * spanMs) / 1000)}</span>`,
  );
  const took = formatDuration(spanMs / 1000);
  const body = markup`<p class="about">${counted(steps.length, 'step')} · started ${formatInstant(start)} · took ${took}${
    unsuccessful > 0 && ` · ${unsuccessful} unsuccessful, in red`
  }</p>
<div class="timeline">${[...byJob].map(([job, own]) => markup`<span>${job}</span>${row(own, start, spanMs || 1)}`)}
<span></span><div class="ticks">${ticks}</div></div>
${leftOut > 0 && markup`<p class="note">${counted(leftOut, 'older execution')} left out; choose by <code>--job</code>.</p>`}`;
  return { name, summary: [steps.length.toLocaleString('en-US'), String(unsuccessful), took], body };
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
