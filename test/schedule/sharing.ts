import { Scheduler } from '../../src/index.js';

/** A scheduler that uses `affinity`, with `job` and its neighbours on one host. */
function sharedHost(affinity, { job, neighbours, capacity = {} }) {
  const scheduler = new Scheduler({ now: () => 0, affinity, policy: 'published', lookaheadSeconds: 1 });
  scheduler.setHost({ id: 'host', capacity });
  scheduler.setWorkload({ ...job, id: 'job', host: 'host' });
  neighbours.forEach((each, index) => scheduler.setWorkload({ ...each, id: `n${index}`, host: 'host' }));
  return scheduler;
}

export const estimate = (affinity, sharing) =>
  sharedHost(affinity, sharing).assess({ id: 'job' })[0].affinity;
export const learn = (affinity, sharing, observed) => sharedHost(affinity, sharing).observe('job', observed);
