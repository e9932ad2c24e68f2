import { LONGEST_LABEL } from '../columns.js';
import { textAt } from '../tables/json.js';
import type { Source } from './source.js';

const PIPELINE_IN_URL = /buildkite\.com\/[^/]+\/([^/]+)\/builds\//;

/** The REST API's builds, each a run of its pipeline, or the jobs that were taken out of them. */
export const buildkite: Source = {
  format: 'buildkite',
  records(item) {
    const pipeline =
      textAt(item, 'pipeline.slug') ?? PIPELINE_IN_URL.exec(textAt(item, 'web_url') ?? '')?.[1];
    if (pipeline === undefined || textAt(item, 'state') === undefined) return undefined;
    // A step without a name is known by its key, or by the start of its script.
    const [name] = ['name', 'step_key', 'command', 'type'].flatMap((key) => textAt(item, key) ?? []);
    const step = textAt(item, 'type') && name!.trim().split('\n')[0]!.slice(0, LONGEST_LABEL);
    return [{ ...item, job: step ? `${pipeline} / ${step}` : pipeline }];
  },
  columns: { submitted: 'runnableat scheduledat *', execution: 'buildurl', host: 'agenthostname' },
  labels: { branch: 'branch' },
  outcomes: {
    'blocked.*|unblocked.*|waitingfailed|broken|expired|limit(ed|ing)|assigned|accepted': 'unfinished',
    'failing|canceling|timingout|creating|reserved': 'unfinished',
  },
};
