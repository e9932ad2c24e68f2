import { listAt, property, textAt } from '../tables/json.js';
import type { Source } from './source.js';

/** These commands write results too, for nodes that they did not run. */
const ONLY_COMPILES = /^(compile|generate|parse|show)$/;

/** `target/run_results.json`: a job for each model, seed, snapshot or test. */
export const dbt: Source = {
  format: 'dbt',
  records(file) {
    const results = listAt(file, 'results');
    const isNamed = textAt(file, 'metadata.dbt_schema_version')?.includes('/run-results/');
    if (!isNamed && !results.some((result) => nodeOf(result) && textAt(result, 'execution_time')))
      return undefined;
    return results.map((result) => ({
      job: nodeOf(result),
      // A node that fails may have no timing.
      start:
        textAt(listAt(result, 'timing')[0], 'started_at') ??
        textAt(property(file, 'metadata') ?? file, 'generated_at'),
      seconds: property(result, 'execution_time'),
      outcome: ONLY_COMPILES.test(textAt(file, 'args.which') ?? '') ? 'skipped' : statusOf(result),
      execution: textAt(file, 'metadata.invocation_id'),
      'label:full_refresh': textAt(file, 'args.full_refresh'),
    }));
  },
  outcomes: { warn: 'ok', 'runtimeerror|partialsuccess': 'failed', 'noop|reused': 'unfinished' },
};

function nodeOf(result: unknown): string | undefined {
  return textAt(result, 'unique_id') ?? textAt(result, 'node.unique_id');
}

/** Before dbt 0.19 a result held its whole node, and its status was the database's reply. */
function statusOf(result: unknown): string | undefined {
  if (textAt(result, 'unique_id')) return textAt(result, 'status');
  if (property(result, 'skip')) return 'skipped';
  return property(result, 'error') || property(result, 'fail') ? 'error' : 'success';
}
