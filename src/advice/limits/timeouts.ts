import { type Conditions, succeeded, type Tuple } from '../../core/run.js';

/** Timeouts in a row, among all of a job's runs or among those with one label. */
export interface Streak {
  label?: [name: string, value: string];
  count: number;
  /** The latest of them. */
  last: Pick<Tuple, 'seconds' | 'size' | 'labels'>;
}

/** The streaks that no success has ended, the latest last. It is plain JSON. */
export interface Timeouts {
  streaks: Streak[];
}

const MOST_STREAKS = 32;

/** The streaks that a run would continue or end. */
export function streaksOf({ streaks }: Timeouts, { labels }: Conditions): Streak[] {
  return streaks.filter(({ label }) => !label || labels?.[label[0]] === label[1]);
}

/** Each label has a streak of its own, or a rare kind of run could time out for ever between others' successes. */
export function addOutcome(timeouts: Timeouts, run: Tuple): void {
  const timedOut = run.outcome === 'timeout' && run.seconds > 0;
  if (!timedOut && !succeeded(run)) return;
  const own = streaksOf(timeouts, run);
  const streaks = timeouts.streaks.filter((streak) => !own.includes(streak));
  if (timedOut) {
    const last = { seconds: run.seconds, size: run.size, labels: run.labels };
    for (const label of [...Object.entries(run.labels ?? {}), undefined]) {
      const earlier = own.find((streak) => streak.label?.[0] === label?.[0]);
      streaks.push({ label, count: 1 + (earlier?.count ?? 0), last });
    }
  }
  timeouts.streaks = streaks.slice(-MOST_STREAKS);
}
