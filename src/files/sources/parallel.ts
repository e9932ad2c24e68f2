import type { Source } from './source.js';

/** GNU parallel's `--joblog`: a job for each command. */
export const parallel: Source = {
  format: 'parallel',
  signs: ['jobruntime exitval'],
  units: { jobruntime: 's' },
  amendRuns:
    ({ options }) =>
    ({ run }, row) => {
      // A colon is the local machine.
      if (run.host === ':') run.host = options.host;
      // Only `--timeout` logs this exit value.
      if (row.number('exitval') === -1 && run.outcome !== 'ok') run.outcome = 'timeout';
    },
};
