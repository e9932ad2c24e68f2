import { formatDuration, formatPercent } from '../../core/format.js';
import type { ScalingRule } from './policies.js';
import type { ScalingReplay, ScalingScore } from './replay-scaling.js';

export const SCALING_COLUMNS = ['scaled by', 'cost', 'missed', 'peak', 'starts', 'cut'];

const KEYS = ['forerun', 'present', 'tuned'] as const;

/** A row of {@link SCALING_COLUMNS} for each way of scaling that was replayed. */
export function scalingRows(
  replay: ScalingReplay,
): { key: (typeof KEYS)[number]; score: ScalingScore; cells: string[] }[] {
  return KEYS.flatMap((key) => {
    const score = replay[key];
    if (!score) return [];
    const name = 'rule' in score ? `${key}: ${describeRule(score.rule)}` : key;
    const missed = `${score.missed} (${formatPercent(score.missedShare, 2)})`;
    return {
      key,
      score,
      cells: [name, score.cost.toFixed(2), missed, ...[score.peak, score.starts, score.cut].map(String)],
    };
  });
}

function describeRule(rule: ScalingRule): string {
  if ('replicas' in rule) return `a fixed pool of ${rule.replicas}`;
  return `queue length / ${rule.jobsPerReplica}, held for ${formatDuration(rule.stabilizationSeconds ?? 300)}`;
}

/** What a reader of the rows needs to know. */
export function scalingNotes({ jobs, tooLong, withoutWait, canSpare }: ScalingReplay): string[] {
  return [
    "Cost is the slot time paid for over the jobs' own time. The tuned rule was chosen with hindsight; forerun began knowing nothing.",
    canSpare &&
      'The pool is taken to choose which replicas stop; if yours cannot, say so with --no-spare or canSpare: false.',
    tooLong > 0 && `Longer than their deadline, and not counted as missed: ${tooLong} of ${jobs} jobs.`,
    withoutWait > 0 &&
      `Taken to arrive when they started, for want of queuedSeconds: ${withoutWait} of ${jobs} jobs. That hides the bursts that the old pool smoothed out.`,
  ].filter((note) => note !== false);
}
