// What moved a job's estimates, from the explanations of its latest runs.
import { formatDuration } from '../core/format.js';
import { PROBE_KINDS } from '../core/run.js';
import { groupBy, mean, quantile } from '../core/statistics.js';
import { OWN_SIGNALS } from '../model/default/readings.js';
import type { StoredRun } from '../store/types.js';
import { counted, markup, type Markup, note, percent, table } from './html.js';
import { type JobHistory, LEAST_LEARNT_RUNS } from './job-history.js';

const CAUSES = [...PROBE_KINDS, 'size', 'signals'] as const;
type Cause = (typeof CAUSES)[number];

const CAUSE_LABELS: Record<Cause, string> = {
  cpu: 'CPU contention',
  memory: 'Memory contention',
  disk: 'Disk contention',
  size: 'Input size',
  signals: 'Your signals',
};
const MOST_ROWS = 12;
/** A value that moves the estimate by less than this share is not worth a row. */
const LEAST_SHARE = 0.02;

/** By which share of its quiet time each measured cause moves the estimate: on average, and on the 5 % of runs it moves most. */
export function effectsOf({ explained }: JobHistory): Map<Cause, { usual: number; worst: number }> {
  const effects: ReturnType<typeof effectsOf> = new Map();
  for (const cause of CAUSES) {
    const shares = explained
      .filter(({ run }) => measures(run, cause))
      .map(({ parts }) => parts[cause] / parts.base)
      // Contention only ever adds time, whereas a size or a signal counts in either direction.
      .map((share) => (cause === 'size' || cause === 'signals' ? Math.abs(share) : Math.max(0, share)));
    if (shares.length > 0) effects.set(cause, { usual: mean(shares), worst: quantile(shares, 0.95) });
  }
  return effects;
}

function measures({ probe, signals = {}, size }: StoredRun, cause: Cause): boolean {
  if (cause === 'size') return size !== undefined;
  if (cause !== 'signals' && probe?.[cause] !== undefined) return true;
  return Object.keys(signals).some((name) => (OWN_SIGNALS.get(name)?.resource ?? 'signals') === cause);
}

export function sensitivity(history: JobHistory): Markup {
  const { explained, probeGain } = history;
  const effects = effectsOf(history);
  const heading = markup`<h3>What it is sensitive to</h3>`;
  if (explained.length === 0)
    return markup`${heading}<p class="note">This shows once more than ${LEAST_LEARNT_RUNS} runs have succeeded.</p>`;
  if (effects.size === 0)
    return markup`${heading}<p class="note">Unknown: these runs have no probes, signals or sizes.
<code>forerun run</code> probes the machine before each run.</p>`;
  const widest = Math.max(0.25, ...[...effects.values()].map(({ worst, usual }) => Math.max(worst, usual)));
  const bar = (kind: string, share: number): Markup =>
    markup`<i class="${kind}" style="width:${((100 * share) / widest).toFixed(1)}%"></i>`;
  const rows = CAUSES.filter((cause) => effects.has(cause) || cause !== 'signals').map((cause) => {
    const effect = effects.get(cause);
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
<p class="note">How far each moved the estimate from the job’s quiet time, over its last ${counted(explained.length, 'run')}.${gain}</p>`;
}

/** What each label's values added to the estimates of the runs that had them. Undefined if no run had labels. */
export function labelEffects({ explained }: JobHistory): Markup | undefined {
  const uses = explained.flatMap(({ run, parts: { base, labels = {} } }) =>
    Object.entries(run.labels ?? {}).map(([name, value]) => ({
      name,
      value,
      base,
      added: Object.hasOwn(labels, name) ? labels[name]! : 0,
    })),
  );
  if (uses.length === 0) return undefined;
  const effects = [...groupBy(uses, ({ name, value }) => `${name}\0${value}`).values()]
    .map((alike) => ({ ...alike[0]!, alike, seconds: mean(alike.map(({ added }) => added)) }))
    .filter(
      ({ alike, seconds }) =>
        alike.length > 1 && Math.abs(seconds) >= LEAST_SHARE * mean(alike.map(({ base }) => base)),
    )
    .sort((one, other) => Math.abs(other.seconds) - Math.abs(one.seconds))
    .slice(0, MOST_ROWS)
    .sort((one, other) => one.name.localeCompare(other.name) || other.seconds - one.seconds);
  const silent = new Set(uses.map(({ name }) => name));
  for (const { name } of effects) silent.delete(name);
  const signed = (seconds: number): string =>
    `${seconds < 0 ? '−' : '+'}${formatDuration(Math.abs(seconds))}`;
  const rows = effects.map(({ name, value, alike, seconds }) => [name, value, alike.length, signed(seconds)]);
  const others = silent.size > 0 && ` Little or none: ${[...silent].join(', ')}.`;
  return markup`<h3>What its labels add</h3>${rows.length > 0 && table(['Label', 'Value', 'Runs', 'Adds'], rows, 2)}
${note(`The largest effects, as means over its last ${counted(explained.length, 'run')}.`, others)}`;
}
