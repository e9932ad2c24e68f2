import { formatDuration, formatInstant } from '../core/format.js';
import { SCALING_COLUMNS, scalingNotes, scalingRows } from '../evaluate/scaling/describe.js';
import type { ScalingReplay } from '../evaluate/scaling/replay-scaling.js';
import { counted, markup, type Section, table } from './html.js';

export const QUEUE_COLUMNS = ['Back-test', 'Jobs', 'Cost', 'Missed'];

const COLOURS = { forerun: 'predicted', present: 'cpu', tuned: 'memory' };

/** The scores of a back-test, and the replicas that each way of scaling ran. */
export function scalingSection(replay: ScalingReplay): Section {
  const rows = scalingRows(replay);
  const most = Math.ceil(Math.max(1, ...rows.flatMap(({ score }) => score.replicas)));
  const lines = rows.toReversed().map(({ key, score: { replicas } }) => {
    const steps = replicas.map((size, part) => `V${(most - size).toFixed(2)}H${part + 1}`).join('');
    return markup`<path d="M0 ${most}${steps}" fill="none" stroke="var(--${COLOURS[key]})" stroke-width="1.5" vector-effect="non-scaling-stroke"/>`;
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(
    (share) => markup`<span>${share === 0 ? '0' : formatDuration(share * replay.seconds)}</span>`,
  );
  const legend = rows.map(
    ({ key, cells }) => markup`<span><i style="color:var(--${COLOURS[key]})"></i>${cells[0]}</span>`,
  );
  const body = markup`<p class="about">${counted(replay.jobs, 'job')} from ${formatInstant(replay.from)}</p>
${table(
  SCALING_COLUMNS,
  rows.map(({ cells }) => cells),
)}
<div class="legend"><b>Replicas, from 0 to ${most}</b>${legend}</div>
<svg role="img" aria-label="Replicas over time" viewBox="0 0 ${replay.forerun.replicas.length} ${most}" preserveAspectRatio="none" style="display:block;width:100%;height:260px;margin-top:8px;overflow:visible;border-block:1px solid var(--grid)">${lines}</svg>
<div class="ticks">${ticks}</div>
${scalingNotes(replay).map((note) => markup`<p class="note">${note}</p>`)}`;
  return {
    name: 'Scaling',
    summary: [replay.jobs.toLocaleString('en-US'), ...rows[0]!.cells.slice(1, 3)],
    body,
  };
}
