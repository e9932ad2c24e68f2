import { formatInstant } from '../core/format.js';
import { SCALING_COLUMNS, scalingNotes, scalingRows } from '../evaluate/scaling/describe.js';
import type { ScalingReplay } from '../evaluate/scaling/replay-scaling.js';
import { about, counted, markup, note, type Section, table, ticks } from './html.js';

const COLOURS = { forerun: 'predicted', present: 'cpu', tuned: 'memory' };

/** The scores of a back-test, and the replicas that each way of scaling ran. */
export function scalingSection(replay: ScalingReplay): Section {
  const rows = scalingRows(replay);
  const most = Math.ceil(Math.max(1, ...rows.flatMap(({ score }) => score.replicas)));
  const lines = rows.toReversed().map(({ key, score: { replicas } }) => {
    const steps = replicas.map((size, part) => `V${(most - size).toFixed(2)}H${part + 1}`).join('');
    return markup`<path d="M0 ${most}${steps}" fill="none" stroke="var(--${COLOURS[key]})" stroke-width="1.5" vector-effect="non-scaling-stroke"/>`;
  });
  const legend = rows.map(
    ({ key, cells }) => markup`<span><i style="color:var(--${COLOURS[key]})"></i>${cells[0]}</span>`,
  );
  const scores = rows.map(({ cells }) => cells);
  const body = markup`${about(`${counted(replay.jobs, 'job')} from ${formatInstant(replay.from)}`)}
${table(SCALING_COLUMNS, scores)}
<div class="legend"><b>Replicas, from 0 to ${most}</b>${legend}</div>
<svg role="img" aria-label="Replicas over time" viewBox="0 0 ${replay.forerun.replicas.length} ${most}" preserveAspectRatio="none" style="display:block;width:100%;height:260px;margin-top:8px;overflow:visible;border-block:1px solid var(--grid)">${lines}</svg>
${ticks(replay.seconds)}
${scalingNotes(replay).map((text) => note(text))}`;
  const [, Cost, Missed] = scores[0]!;
  return { kind: 'queue', summary: { 'Back-test': 'Scaling', Jobs: replay.jobs, Cost, Missed }, body };
}
