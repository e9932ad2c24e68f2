import { listAt, property, textAt } from '../tables/json.js';
import type { Source } from './source.js';

/** These commands write results too, for nodes that they did not run. */
const ONLY_COMPILES = /^(compile|generate|parse|show)$/;

/** `target/run_results.json`: a job for each model, seed, snapshot or test. */
export const dbt: Source = {
  format: 'dbt',
  records(file) {
    const results = listAt(file, 'results');
    if (!results.some((result) => textAt(result, 'unique_id') && textAt(result, 'execution_time')))
      return undefined;
    return results.map((result) => ({
      job: textAt(result, 'unique_id'),
      // A node that fails may have no timing.
      start: textAt(listAt(result, 'timing')[0], 'started_at') ?? textAt(file, 'metadata.generated_at'),
      seconds: property(result, 'execution_time'),
      outcome: ONLY_COMPILES.test(textAt(file, 'args.which') ?? '') ? 'skipped' : textAt(result, 'status'),
      execution: textAt(file, 'metadata.invocation_id'),
      'label:full_refresh': textAt(file, 'args.full_refresh'),
    }));
  },
  outcomes: { warn: 'ok', 'runtimeerror|partialsuccess': 'failed', 'noop|reused': 'unfinished' },
};
