import type { AgentStep, MoveNotice } from '../../act/agent/step.js';
import { formatInstant } from '../../core/format.js';
import { printable } from '../output.js';

const VERBS: Record<MoveNotice['status'], string> = {
  'dry-run': 'would move',
  started: 'moving',
  moved: 'moved',
  refused: 'could not move',
  failed: 'failed to move',
};

/** A function that gives a line for each thing that has changed since the step it was last given. */
export function changeLog(): (step: AgentStep) => string[] {
  let before = new Map<string, string>();
  let wasDeciding = false;
  return ({ time, deciding, workloads, moves }) => {
    // What stays true from step to step is said once, under a key that leaves out its changing figures.
    const facts = new Map<string, string>();
    for (const { id, host } of workloads)
      facts.set(
        `watch\n${id}`,
        `watching ${id} ${host === undefined ? 'outside every CPU set' : `on ${host}`}`,
      );
    for (const { status, workload, from, to, reason, error } of moves) {
      const detail = status === 'moved' ? '' : `: ${error ?? reason}`;
      facts.set(
        `${status}\n${workload}\n${to}`,
        `${VERBS[status]} ${workload} from ${from} to ${to}${detail}`,
      );
    }
    const lines = [...facts].flatMap(([key, line]) => (before.has(key) ? [] : line));
    if (deciding !== wasDeciding)
      lines.unshift(deciding ? 'this agent decides' : 'this agent no longer decides');
    [before, wasDeciding] = [facts, deciding];
    return lines.map((line) => `${formatInstant(time)}  ${printable(line)}`);
  };
}
