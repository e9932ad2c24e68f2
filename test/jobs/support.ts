import { onTestFinished } from 'vitest';
import { Forerun } from '../../src/jobs/index.js';
import { TupleStore } from '../../src/store/index.js';

/** A Forerun without probes on a new memory store, closed when the test ends. */
export async function open(options = {}) {
  const store = options.store ?? (await TupleStore.open(':memory:'));
  const warnings = [];
  const forerun = await Forerun.open({
    probe: false,
    host: 'here',
    onWarning: (each) => warnings.push(each),
    ...options,
    store,
  });
  onTestFinished(() => forerun.close());
  return { forerun, store, warnings };
}

/** A run that is said to have taken `seconds`. */
export async function pretend(forerun, job, seconds, options = {}) {
  const ticket = await forerun.start(job, options);
  await forerun.finish(ticket, { seconds });
  return ticket;
}
