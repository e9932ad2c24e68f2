import { playQueue, type Queue, type QueueResult } from './queue.js';
import { asAPeriodAgo, byDeadline, byLength, damped, type Rule } from './scalers.js';

export const BASELINES = ['queue length', 'deadline rule', 'a period ago'] as const;

/** Scale-down windows, in steps. Each rule is also tried with no window and no tolerance. */
const WINDOWS = [0, 2, 6, 20, 60];
const JOBS_PER_REPLICA = [0.5, 0.7, 0.85, 1, 1.25, 1.6, 2.2, 3, 5, 8];
const DEADLINE_MARGINS = [0.4, 0.6, 0.8, 1, 1.2, 1.6, 2.4];
const PERIOD_MARGINS = [0.8, 1, 1.1, 1.25, 1.5, 2, 3];
const PERIOD_SECONDS = [900, 3600, 86_400, 604_800];

/** The result of every setting of each baseline on a queue with a series. */
export async function playBaselines(queue: Queue): Promise<QueueResult[][]> {
  const { stepSeconds, firstStep } = queue.series!;
  const periods = PERIOD_SECONDS.map((seconds) => seconds / stepSeconds).filter(
    (steps) => Number.isInteger(steps) && steps <= firstStep,
  );
  // A period of one step follows the latest rate of arrivals.
  const periodRules = [1, ...periods].flatMap((period) =>
    PERIOD_MARGINS.flatMap((margin) =>
      [byDeadline(queue, 1.2), byLength(4)].map((rule) => asAPeriodAgo(queue, rule, period, margin)),
    ),
  );
  // Where a start-up takes the whole deadline, the rule does better to ignore it.
  const deadlineRules = [queue, { ...queue, startupSeconds: 0 }].flatMap((timing) =>
    DEADLINE_MARGINS.map((margin) => byDeadline(timing, margin)),
  );
  const play = async (rules: Rule[], windows: number[]): Promise<QueueResult[]> => {
    const results: QueueResult[] = [];
    for (const rule of rules) {
      const scalers = [damped(rule, 0, 0), ...windows.map((steps) => damped(rule, steps * stepSeconds))];
      for (const scaler of scalers) results.push(await playQueue(queue, scaler, false));
    }
    return results;
  };
  return [
    await play(JOBS_PER_REPLICA.map(byLength), WINDOWS),
    await play(deadlineRules, WINDOWS),
    await play(periodRules, [0, 4]),
  ];
}
