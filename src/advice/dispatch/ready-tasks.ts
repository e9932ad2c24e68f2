import type { Task } from './task.js';

/** `taken` takes a task off the list, `passed` leaves it, and `no-room` also passes over the rest of its lane. */
export type Verdict = 'taken' | 'passed' | 'no-room' | 'stop';

/** Tasks that need about as much as each other, the most urgent last. */
interface Lane {
  tasks: Task[];
  arrivals: Task[];
}

const FEW_ARRIVALS = 16;

export const byUrgency = (one: Task, other: Task): number =>
  one.priority - other.priority || one.serial - other.serial;

/** The tasks that could start, in lanes by their needs, so that all those that are too large are skipped in one step. */
export class ReadyTasks {
  size = 0;
  readonly #lanes = new Map<string, Lane>();

  add(task: Task, lane: string): void {
    if (!this.#lanes.get(lane)?.arrivals.push(task)) this.#lanes.set(lane, { tasks: [], arrivals: [task] });
    this.size++;
  }

  clear(): void {
    this.#lanes.clear();
    this.size = 0;
  }

  /** Offers tasks in order of urgency. Those added meanwhile wait for the next call. */
  offer(judge: (task: Task) => Verdict): void {
    let cursors = [...this.#lanes].map(([name, lane]) => {
      const tasks = sorted(lane);
      if (tasks.length === 0) this.#lanes.delete(name);
      return { tasks, place: tasks.length - 1 };
    });
    while ((cursors = cursors.filter(({ place }) => place >= 0)).length > 0) {
      const first = cursors.reduce((one, other) =>
        byUrgency(one.tasks[one.place]!, other.tasks[other.place]!) < 0 ? one : other,
      );
      const verdict = judge(first.tasks[first.place]!);
      if (verdict === 'stop') return;
      if (verdict === 'taken') this.size -= first.tasks.splice(first.place, 1).length;
      first.place = verdict === 'no-room' ? -1 : first.place - 1;
    }
  }
}

function sorted(lane: Lane): Task[] {
  const arrivals = lane.arrivals.splice(0);
  if (arrivals.length > FEW_ARRIVALS)
    return (lane.tasks = lane.tasks.concat(arrivals).sort((one, other) => byUrgency(other, one)));
  for (const task of arrivals) {
    let low = 0;
    let high = lane.tasks.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (byUrgency(lane.tasks[middle]!, task) > 0) low = middle + 1;
      else high = middle;
    }
    lane.tasks.splice(low, 0, task);
  }
  return lane.tasks;
}
