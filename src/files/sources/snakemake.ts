import type { Source } from './source.js';

/** The file of a rule's `benchmark:`. */
export const snakemake: Source = {
  format: 'snakemake',
  signs: ['s hms|maxrss'],
  columns: { job: 'rulename rule *', seconds: 's', size: '' },
  units: { s: 's', maxrss: 'MiB', cputime: 's' },
  labels: { threads: 'threads' },
};
