import { median } from '../../core/statistics.js';
import { LEVELS, MIDDLE } from '../prediction.js';
import { addErrors } from './ensemble.js';
import type { RunEstimate } from './estimate.js';
import type { RunWindow } from './run-window.js';
import type { BlendState } from './state.js';

/** A level far from the estimate that the evidence does not rule out yet. A limit has to allow for it. */
export interface Alternative {
  /** Log time without size. */
  work: number;
  chance: number;
}

/** The chance that a host's first one, two or three runs mislead, where they differ from the other hosts'. */
const FIRST_RUN_CHANCES = [0.2, 0.08, 0.02];
const LIKELY = 0.2;
/** A level is far from the estimate at this many times the error expected. */
const FAR = 3;
/** Two runs in a row that are this many times the usual scatter from the level may be the start of a step. */
const STEP_SCATTERS = 6;

/** For a host with few or no runs, and for a step that is suspected but not yet confirmed. */
export function alternativesTo(state: BlendState, { own, window, best }: RunEstimate): Alternative[] {
  const { hosts, pooled, recentHosts } = state;
  const found: Alternative[] = [];
  const add = (work: number, chance: number, error = best.scale): void => {
    if (Math.abs(work - best.median) > FAR * error) found.push({ work, chance });
  };
  const lastLevel = ({ pastRuns }: RunWindow): number =>
    pastRuns.at(-1)!.work - pastRuns.at(-1)!.effect + best.summary.effect;
  const { pastRuns, deviations, scatterBeforeStep } = window;
  if (
    deviations.length >= 2 &&
    deviations.every((each) => Math.abs(each) > STEP_SCATTERS * scatterBeforeStep)
  )
    add(lastLevel(window), LIKELY);

  const chance = own ? FIRST_RUN_CHANCES[pastRuns.length - 1] : LIKELY;
  // An unknown host is predicted from the latest runs, which may all be of one unusual host.
  const fromOneHost = window === pooled && recentHosts.at(-1) === recentHosts.at(-2);
  if (chance === undefined || hosts.length < 2 || !(own || fromOneHost)) return found;
  const others = hosts.filter((host) => host !== (own ?? hosts.at(-1)));
  add(median(others.map(lastLevel)), chance, addErrors(best.scale, state.hostSpread / FAR));
  if (own) add(lastLevel(own), chance);
  return found;
}

/** Stretches one tail of the log quantiles over an alternative, round which errors are of size `scale`. */
export function includeAlternative(quantiles: number[], { work, chance }: Alternative, scale: number): void {
  const side = Math.sign(work - quantiles[MIDDLE]!);
  LEVELS.forEach((level, at) => {
    const tail = side > 0 ? 1 - level : level;
    const reached = work + side * scale * Math.log(chance / tail);
    if (tail < chance && side * (reached - quantiles[at]!) > 0) quantiles[at] = reached;
  });
}
