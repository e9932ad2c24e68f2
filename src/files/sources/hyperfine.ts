import { listAt, textAt } from '../tables/json.js';
import type { Source } from './source.js';

/** `hyperfine --export-json`: a job for each command. */
export const hyperfine: Source = {
  format: 'hyperfine',
  records(file) {
    const results = listAt(file, 'results');
    if (listAt(results[0], 'times').length === 0) return undefined;
    return results.flatMap((result) => {
      const job = textAt(result, 'command');
      const codes = listAt(result, 'exit_codes');
      // A run that a signal ended has null for its code.
      const exitOf = (run: number): unknown => (run < codes.length ? (codes[run] ?? 'killed') : 0);
      return listAt(result, 'times').map((seconds, run) => ({ job, seconds, exit: exitOf(run) }));
    });
  },
};
