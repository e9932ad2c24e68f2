import { sum } from '../../core/statistics.js';

/** A running command, as the guard sees it. */
export interface Guarded {
  memory: number;
  /** The bytes that were set aside for it. */
  share?: number;
  paused: boolean;
  /** It has a retry to spare. */
  mayBeKilled: boolean;
}

export interface Verdict<Task> {
  /** Nothing more should start. */
  tight: boolean;
  pause?: Task[];
  resume?: Task;
  kill?: Task;
}

/** Shares of the budget. The gap between them keeps a task from being paused and resumed by turns. */
const [TIGHT, EASED] = [0.9, 0.8];
/** Looks ahead by this many steps at the present growth, since a pause takes a step to notice the need. */
const STEPS_AHEAD = 2;

/**
 * Keeps the real memory of a batch within its budget. A pause costs only time, so it comes first. A kill loses work
 * and may leave half an output, so it needs a retry to spare. The oldest task always goes on, so the batch always ends.
 */
export class MemoryGuard {
  #last = new Map<Guarded, number>();

  /** `tasks` are in the order of their starts. */
  step<Task extends Guarded>(tasks: Task[], budget: number): Verdict<Task> {
    const used = sum(tasks.map(({ memory }) => memory));
    const last = this.#last;
    this.#last = new Map(tasks.map((task) => [task, task.memory]));
    const growth = (task: Task): number => Math.max(0, task.memory - (last.get(task) ?? 0));
    const isInShare = ({ memory, share = 0 }: Task): boolean => memory <= share;
    const ahead = (task: Task): number =>
      Math.min(task.memory + STEPS_AHEAD * growth(task), isInShare(task) ? (task.share ?? 0) : Infinity);
    const coming = sum(tasks.map(ahead));
    const [oldest, ...others] = tasks;
    const paused = tasks.find((task) => task.paused);
    const tight = coming > TIGHT * budget || paused !== undefined;
    if (oldest?.paused || (paused && coming < EASED * budget)) return { tight, resume: paused };
    if (coming <= TIGHT * budget) return { tight };
    const kill = used > budget ? others.findLast(({ mayBeKilled }) => mayBeKilled) : undefined;
    // One that has stopped growing frees its memory soonest if it is left to finish.
    const growing = others.filter((task) => !task.paused && growth(task) > 0.001 * task.memory);
    // Past the budget, pausing one at each step would be too slow.
    return {
      tight,
      kill,
      pause: coming > budget ? growing : growing.filter((task) => !isInShare(task)).slice(-1),
    };
  }
}
