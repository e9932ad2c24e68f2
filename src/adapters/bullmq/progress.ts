import type { Range } from '../../core/distribution.js';
import type { Prediction } from '../../model/prediction.js';
import { timeLeft } from '../../model/time-left.js';
import { LONGEST_TIMER_MS } from '../../core/time.js';
import type { StartedJob } from './jobs.js';

/** What a wrapped processor puts in `job.progress`. */
export interface PredictedProgress extends Range {
  /** From 0 to 100. It falls back when a job turns out longer than thought. */
  progress: number;
  secondsLeft: number;
  /** The 5 % quantile of the seconds left. */
  low: number;
  /** The 95 % quantile of the seconds left. */
  high: number;
  /** The job has outlasted its predicted range. */
  overdue: boolean;
}

const DONE: PredictedProgress = { progress: 100, secondsLeft: 0, low: 0, high: 0, overdue: false };

/** Reports a job's progress until the function that it returns is called, or the job reports its own. */
export function reportProgress(
  job: StartedJob,
  predicted: Prediction | undefined,
  everySeconds: number,
): (succeeded: boolean) => void {
  const start = performance.now();
  let ours = job.progress;
  let unanswered = 0;
  const report = (progress: PredictedProgress): void => {
    if (job.progress !== ours) return;
    unanswered++;
    // The job does not wait for this, and the worker reports trouble with Redis itself.
    void job
      .updateProgress(progress as never)
      .catch(() => undefined)
      .finally(() => unanswered--);
    ours = job.progress;
  };
  const tick = (): void => {
    if (!predicted || unanswered > 0) return;
    const { progress, seconds, low, high, overdue } = timeLeft(predicted, (performance.now() - start) / 1000);
    report({ progress: Math.floor(100 * progress), secondsLeft: seconds, low, high, overdue });
  };
  tick();
  const timer = setInterval(tick, Math.min(1000 * everySeconds, LONGEST_TIMER_MS)).unref();
  return (succeeded) => {
    clearInterval(timer);
    if (succeeded) report({ ...DONE });
  };
}
