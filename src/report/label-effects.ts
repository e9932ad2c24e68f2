import { mean } from '../core/statistics.js';
import type { Explanation } from '../model/default/explain.js';
import type { StoredRun } from '../store/types.js';
import { counted, markup, type Markup, table } from './html.js';
import { formatDuration } from '../core/format.js';

const MOST_ROWS = 12;
/** A value that moves the estimate by less than this share is not worth a row. */
const LEAST_SHARE = 0.02;

/** What each label's values added to the estimates of the runs that had them. Undefined if no run had labels. */
export function labelEffects(explained: { run: StoredRun; parts: Explanation }[]): Markup | undefined {
  const values = new Map<string, { name: string; value: string; added: number[]; base: number[] }>();
  for (const { run, parts } of explained) {
    for (const [name, value] of Object.entries(run.labels ?? {})) {
      const key = `${name}\0${value}`;
      const entry = values.get(key) ?? values.set(key, { name, value, added: [], base: [] }).get(key)!;
      entry.added.push(parts.labels && Object.hasOwn(parts.labels, name) ? parts.labels[name]! : 0);
      entry.base.push(parts.base);
    }
  }
  if (values.size === 0) return undefined;
  const effects = [...values.values()]
    .map(({ added, base, ...label }) => ({
      ...label,
      runs: added.length,
      seconds: mean(added),
      base: mean(base),
    }))
    .filter(({ runs, seconds, base }) => runs > 1 && Math.abs(seconds) >= LEAST_SHARE * base)
    .sort((one, other) => Math.abs(other.seconds) - Math.abs(one.seconds))
    .slice(0, MOST_ROWS)
    .sort((one, other) => one.name.localeCompare(other.name) || other.seconds - one.seconds);
  const shown = new Set(effects.map(({ name }) => name));
  const silent = [...new Set([...values.values()].map(({ name }) => name))].filter(
    (name) => !shown.has(name),
  );
  const rows = effects.map(({ name, value, runs, seconds }) => [
    name,
    value,
    runs,
    `${seconds < 0 ? '−' : '+'}${formatDuration(Math.abs(seconds))}`,
  ]);
  return markup`<h3>What its labels add</h3>${rows.length > 0 && table(['Label', 'Value', 'Runs', 'Adds'], rows, 2)}
<p class="note">The largest effects, as means over its last ${counted(explained.length, 'run')}.${
    silent.length > 0 && ` Little or none: ${silent.join(', ')}.`
  }</p>`;
}
