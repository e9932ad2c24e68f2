import { formatDuration, formatInstant } from '../core/format.js';
import { PROBE_KINDS, succeeded } from '../core/run.js';
import { median } from '../core/statistics.js';
import { type Health, healthOf, stateName } from '../jobs/health/health.js';
import type { JobState } from '../jobs/history/job-state.js';
import type { Accuracy } from '../model/scorecard.js';
import type { JobSummary, StoredRun } from '../store/types.js';
import {
  chart,
  counted,
  figures,
  markup,
  type Markup,
  percent,
  rounded,
  type Section,
  table,
} from './html.js';
import {
  type Cause,
  CAUSES,
  type JobHistory,
  jobHistory,
  LEAST_LEARNT_RUNS,
  type Origin,
  slowdowns,
} from './job-history.js';
import { labelEffects } from './label-effects.js';

export const JOB_COLUMNS = ['Job', 'State', 'Last run', 'Runs', 'Typical', 'Error'];

const RECENT_RUNS = 20;
const MOST_SHIFTS = 8;
const CAUSE_LABELS: Record<Cause, string> = {
  cpu: 'CPU contention',
  memory: 'Memory contention',
  disk: 'Disk contention',
  size: 'Input size',
  signals: 'Your signals',
};
const ENDINGS = { ok: 'took', failed: 'failed after', killed: 'killed after', timeout: 'timed out after' };
const ORIGIN_LABELS: Record<Origin, string> = { stored: 'Made live', replayed: 'Replayed' };

/** The state and the headline figures are what `forerun jobs` shows, whatever part of the history `runs` are. */
export async function jobSection(
  job: JobSummary,
  runs: StoredRun[],
  state: JobState,
  signal?: AbortSignal,
): Promise<Section & Pick<Health, 'state'>> {
  const health = healthOf(job.name, state, Date.now());
  const scorecard = state.scorecard;
  const latest = scorecard.accuracy();
  const history = await jobHistory(runs, job.model, signal);
  const good = runs.filter(succeeded);
  const recent = good.slice(-RECENT_RUNS).map(({ seconds }) => seconds);
  const typical = recent.length === 0 ? undefined : formatDuration(median(recent));
  const [error, lastRunError, coverage] = [
    percent(latest?.error),
    percent(latest?.lastRunError),
    percent(latest?.coverage, 0),
  ];
  const body = markup`<p class="about">${about(job, runs, runs.length - good.length)}</p>
${health.reason && markup`<p class="health">${stateOf(health)}</p>`}
${figures([
  ['Typical time', typical, typical ? `median of the last ${recent.length}` : 'no run has succeeded'],
  [
    'Prediction error',
    error,
    latest ? `over the last ${counted(latest.runs, 'run')}` : 'needs two successful runs',
  ],
  ['“Same as last run”', lastRunError, 'the error to beat'],
  ['Inside the range', coverage, '90\u00a0% is ideal'],
  unfinished(scorecard.unfinished()),
])}
${runs.length > 0 && chart('job', `Predicted and measured run times of ${job.name}`, chartData(history))}
<div class="pair"><div>${sensitivity(history)}</div><div>${accuracy(history)}</div>${[labelEffects(history.explained), shiftTable(history)].map((part) => part && markup`<div>${part}</div>`)}</div>`;
  const summary = [stateOf(health), lastRunOf(health), runs.length.toLocaleString('en-US'), typical, error];
  return { name: job.name, summary, body, state: health.state };
}

function stateOf(health: Health): Markup {
  return markup`<b class="state ${health.state}">${stateName(health)}</b>${health.reason && markup` <small>${health.reason}</small>`}`;
}

function lastRunOf({ lastRun }: Health): Markup | undefined {
  if (!lastRun) return undefined;
  const { time, seconds, outcome } = lastRun;
  const when = time !== undefined && markup`<time>${formatInstant(time).slice(0, -3)}</time> `;
  return markup`${when}<small>${ENDINGS[outcome]} ${formatDuration(seconds)}</small>`;
}

function unfinished(
  shares: Pick<Accuracy, 'failed' | 'timedOut'> | undefined,
): [string, string | undefined, string] {
  const { failed = 0, timedOut = 0 } = shares ?? {};
  const note = `${percent(failed, 0)} failed, ${percent(timedOut, 0)} timed out`;
  return ['Unsuccessful', percent(failed + timedOut, 0), failed + timedOut > 0 ? note : 'of the latest runs'];
}

function shiftTable({ shifts, runs }: JobHistory): Markup | undefined {
  if (shifts.length === 0) return undefined;
  const rows = shifts.slice(-MOST_SHIFTS).map(({ index, before, after }) => {
    const { time } = runs[index]!.run;
    const when = time === undefined ? undefined : markup`<time>${formatInstant(time).slice(0, -3)}</time>`;
    return [(index + 1).toLocaleString('en-US'), when, formatDuration(before), formatDuration(after)];
  });
  return markup`<h3>Lasting changes</h3>${table(['From run', 'Started', 'Before', 'After'], rows, 2)}
<p class="note">Changes of its typical time that size, labels and probes do not account for, dashed in the chart.</p>`;
}

function about(job: JobSummary, runs: StoredRun[], unsuccessful: number): string {
  const times = runs.map(({ time }) => time).filter((time) => time !== undefined);
  const hosts = new Set(runs.map(({ host }) => host).filter((host) => host !== undefined));
  const amount = counted(runs.length, 'run');
  return [
    runs.length < job.runs ? `The newest ${amount} of ${job.runs.toLocaleString('en-US')}` : amount,
    unsuccessful > 0 && `${unsuccessful.toLocaleString('en-US')} unsuccessful`,
    hosts.size > 0 && (hosts.size === 1 ? `on ${[...hosts][0]}` : `on ${hosts.size} hosts`),
    times.length > 0 && [...new Set([times[0]!, times.at(-1)!])].map(formatInstant).join(' to '),
  ]
    .filter(Boolean)
    .join(' · ');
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

function sensitivity({ effects, explained, probeGain }: JobHistory): Markup {
  const explainedRuns = explained.length;
  const heading = markup`<h3>What it is sensitive to</h3>`;
  if (explainedRuns === 0)
    return markup`${heading}<p class="note">This shows once more than ${LEAST_LEARNT_RUNS} runs have succeeded.</p>`;
  if (Object.keys(effects).length === 0)
    return markup`${heading}<p class="note">Unknown: these runs have no probes, signals or sizes.
<code>forerun run</code> probes the machine before each run.</p>`;
  const widest = Math.max(0.25, ...Object.values(effects).map(({ worst, usual }) => Math.max(worst, usual)));
  const bar = (kind: string, share: number): Markup =>
    markup`<i class="${kind}" style="width:${((100 * share) / widest).toFixed(1)}%"></i>`;
  const rows = CAUSES.filter((cause) => effects[cause] ?? cause !== 'signals').map((cause) => {
    const effect = effects[cause];
    if (!effect)
      return [CAUSE_LABELS[cause], markup`<span class="note">not measured</span>`, undefined, undefined];
    const bars = markup`<span class="bar ${cause}">${bar('worst', effect.worst)}${bar('usual', effect.usual)}</span>`;
    return [CAUSE_LABELS[cause], bars, percent(effect.usual, 0), percent(effect.worst, 0)];
  });
  const gain =
    probeGain !== undefined &&
    (probeGain < 0.02
      ? ' Lately the probes have not improved the predictions.'
      : ` Lately the probes remove ${percent(probeGain, 0)} of the error.`);
  return markup`${heading}${table(['Cause', '', 'Mean', 'Worst\u00a05\u00a0%'], rows, 2)}
<p class="note">How far each moved the estimate from the job’s quiet time, over its last ${counted(explainedRuns, 'run')}.${gain}</p>`;
}

function accuracy({ scores }: JobHistory): Markup {
  const heading = markup`<h3>Error beside the trivial rules</h3>`;
  const origins = (['stored', 'replayed'] as const).filter((origin) => scores[origin]);
  if (origins.length === 0)
    return markup`${heading}<p class="note">Predictions start after the first successful run.</p>`;
  const compared = origins.map((origin) => scores[origin]!);
  const errors = compared.map(({ model, rules }) => [model, ...rules].map(({ error }) => error!));
  const names = [
    'forerun',
    ...compared[0]!.rules.map(({ name }) => name.replace(/^last run$/, 'same as last run')),
  ];
  const rows = names.map((name, row) => [
    name,
    ...errors.map((column) =>
      column[row] === Math.min(...column) ? markup`<b>${percent(column[row])}</b>` : percent(column[row]),
    ),
  ]);
  rows.push(['inside the range', ...compared.map(({ model }) => percent(model.coverage))]);
  const header = origins.map(
    (origin) => markup`${ORIGIN_LABELS[origin]}<br>${counted(scores[origin]!.model.scored, 'run')}`,
  );
  const replayed =
    scores.replayed &&
    ' Runs stored without a prediction, such as imported ones, were replayed: each predicted from earlier runs only.';
  return markup`${heading}${table(['Prediction', ...header], rows)}
<p class="note">Mean of |measured − predicted| / measured, over the whole history.${replayed}</p>`;
}
