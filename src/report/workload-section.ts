import { formatDuration, formatInstant } from '../core/format.js';
import { type Resource, RESOURCES, type Sample, type WorkloadEvent } from '../core/sample.js';
import type { Level } from '../forecast/usage/forecast.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { RangeOptions, WorkloadSummary } from '../store/types.js';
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
import { type TestedForecasts, usageOutlook } from './usage-outlook.js';

/** More events than this cannot be told apart on a chart. */
const MOST_EVENTS = 5000;
const LISTED_EVENTS = 20;
const TITLES: Record<Resource, [name: string, unit: string]> = {
  cpu: ['CPU', 'cores'],
  io: ['Disk I/O', 'bytes per second'],
  memory: ['Memory', 'bytes'],
};
const PROFILES = { cpu: 'CPU-bound', io: 'disk-bound', memory: 'memory-bound', idle: 'idle' };

/** None for a workload of which nothing lies in the range. */
export async function workloadSection(
  store: TupleStore,
  workload: WorkloadSummary,
  range: RangeOptions,
): Promise<Section[]> {
  const samples = await store.readSamples(workload.name, range);
  const events = await store.readEvents(workload.name, { ...range, limit: MOST_EVENTS });
  if (samples.length + events.length === 0) return [];
  const panels: Panel[] = [];
  for (const resource of RESOURCES)
    if (samples.some((sample) => sample[resource] !== undefined))
      panels.push({ resource, outlook: await usageOutlook(samples, resource, range.signal) });
  const changes = events.filter((event) => event.type === 'profile');
  const profile = changes.length === 0 ? undefined : PROFILES[changes.at(-1)!.profile];
  const times = period(samples.map(({ time }) => time));
  const body = markup`${about(newest(samples.length, workload.samples, 'sample'), profile && `last ${profile}`, times)}
${panels.length > 0 && chart('usage', `Use and forecast of ${workload.name}`, chartData(samples, events, panels))}
<div class="pair"><div>${forecasts(panels)}</div><div>${eventList(events)}</div></div>`;
  const counts = { Changes: changes.length, Moves: events.length - changes.length };
  const summary = { Workload: workload.name, Samples: samples.length, Profile: profile, ...counts };
  return [{ kind: 'workload', summary, body }];
}

interface Panel {
  resource: Resource;
  outlook?: TestedForecasts;
}

function chartData(samples: Sample[], events: WorkloadEvent[], panels: Panel[]): object {
  const band = ({ low, median, high }: Level): (number | null)[] => [low, median, high].map(rounded);
  return {
    time: samples.map(({ time }) => time),
    events: events.map((event) =>
      event.type === 'move'
        ? { time: event.time, to: event.to }
        : { time: event.time, profile: event.profile, label: PROFILES[event.profile] },
    ),
    panels: panels.map(({ resource, outlook }) => {
      const first = outlook?.tested.findIndex(Boolean) ?? -1;
      const levels = first < 0 ? [] : outlook!.tested.slice(first);
      return {
        resource,
        title: TITLES[resource].join(', '),
        use: samples.map((sample) => rounded(sample[resource])),
        horizon: outlook?.horizon,
        tested: levels.map((level) => level && band(level)),
        ahead: (outlook?.ahead ?? []).flatMap(({ aheadSeconds, level }) =>
          level ? { ms: Math.round(1000 * aheadSeconds), level: band(level) } : [],
        ),
      };
    }),
  };
}

const COMPACT = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

function amountOf(value: number): string {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log10(value) / 3)));
  return `${COMPACT.format(value / 1000 ** power)}${['', '\u00a0k', '\u00a0M', '\u00a0G', '\u00a0T'][power]}`;
}

function forecasts(panels: Panel[]): Markup {
  const heading = markup`<h3>Forecast from the last sample</h3>`;
  const rows = panels.flatMap(({ resource, outlook }) =>
    (outlook?.ahead ?? []).map(({ aheadSeconds, probability, level }, index) => [
      index === 0 ? TITLES[resource][0] : '',
      formatDuration(aheadSeconds),
      level && amountOf(level.median),
      level && `${amountOf(level.low)} to ${amountOf(level.high)}`,
      percent(probability, 0),
    ]),
  );
  if (rows.length === 0) return markup`${heading}${note('There are too few samples to train a forecast.')}`;
  const tests = panels.flatMap(({ resource, outlook }) =>
    outlook?.relativeError === undefined
      ? []
      : `${TITLES[resource][0]} ${outlook.relativeError.toFixed(2)}×, ${counted(outlook.horizon, 'sample')} ahead`,
  );
  return markup`${heading}${table(['Use', 'In', 'Level', '80\u00a0% range', 'No lower'], rows)}
<p class="note">“No lower” is the chance that use will be at least what it is now. The model was trained for this
report, on the samples before the drawn forecasts.${tests.length > 0 && ` Its error on them, against “stays as it is”: ${tests.join('; ')}.`}</p>`;
}

function eventList(events: WorkloadEvent[]): Markup {
  const heading = markup`<h3>Profile changes and moves</h3>`;
  if (events.length === 0)
    return markup`${heading}<p class="note">None are stored. <code>forerun watch</code> records profile changes.</p>`;
  const rows = events
    .slice(-LISTED_EVENTS)
    .reverse()
    .map((event) => [
      markup`<time>${formatInstant(event.time)}</time>`,
      event.type === 'profile'
        ? `Became ${PROFILES[event.profile]}`
        : markup`Moved from <b>${event.from}</b> to <b>${event.to}</b>${event.reason && `: ${event.reason}`}`,
    ]);
  const more = events.length > LISTED_EVENTS && note(`The newest ${LISTED_EVENTS} of ${events.length}.`);
  return markup`${heading}${table(['When', 'What'], rows, 2)}${more}`;
}
