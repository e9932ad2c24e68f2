import type { TupleStore } from '../../store/tuple-store.js';
import { JobHistory } from './job-history.js';
import { chooseLearner } from './learner-choice.js';

/** Learns a job's stored runs, a page at a time, and saves the result so that no other process has to. */
export async function refreshSnapshot(store: TupleStore, job: string): Promise<void> {
  const history = new JobHistory(
    job,
    (stored) => chooseLearner(undefined, job, stored),
    () => undefined,
  );
  await history.update(store);
  await history.save(store);
}
