import { SAMPLE_FIELDS, type Sample } from '../../core/sample.js';
import { FileProblem } from '../problems.js';
import { digest, Fingerprints } from './fingerprints.js';
import type { RunDraft } from './run-rows.js';

const REPEAT = 'a repeat of an earlier row';

/**
 * Gives the runs of one file ids that every later export of the same source will give them again, or says why
 * one is left out. What goes into an id is part of the stored format: changing it would import old files anew.
 */
export function runIdentifier(): (job: string, draft: RunDraft) => string | undefined {
  const seen = new Fingerprints();
  const chains = new Map<string, string>();
  return (job, { run, sourceId, plain = run }) => {
    const content = `${run.time} ${plain.seconds} ${plain.outcome} ${JSON.stringify(plain.host)}`;
    if (run.id !== undefined) {
      const verdict = seen.compare(digest(`${job}\0${run.id}`), digest(content));
      if (verdict === 'different') run.id = digest(`${run.id}\0${content}`);
      return verdict === 'same' ? REPEAT : undefined;
    }
    if (run.time === undefined && sourceId === undefined) {
      // Without a time, a run is told from its like by all the runs before it.
      chains.set(job, (run.id = digest(`${chains.get(job) ?? ''}\0${content}`)));
      return undefined;
    }
    const id = digest(`${job}\0${sourceId ?? ''}\0${content}`);
    const earlier = seen.update(id, (count) => count + 1);
    // Ids that rise with time go to the end of the store's index, which is many times quicker than all over it.
    const prefix = run.time === undefined ? '' : `${Math.floor(Math.abs(run.time) / 1000).toString(36)}-`;
    run.id = `${prefix}${id.slice(0, 16)}${earlier === 0 ? '' : `-${earlier + 1}`}`;
    // sacct ends an id that it cut short with a plus sign, and several jobs may share what is left.
    const isWhole = sourceId !== undefined && !sourceId.endsWith('+');
    return earlier > 0 && isWhole && run.time !== undefined ? REPEAT : undefined;
  };
}

/** A store keeps one sample for each instant, so a second one with other values must not pass unnoticed. */
export function sampleChecker(): (workload: string, sample: Sample) => string | undefined {
  const seen = new Fingerprints();
  return (workload, sample) => {
    const fields = SAMPLE_FIELDS.filter((field) => sample[field] !== undefined);
    const key = digest(`${workload}\0${sample.time} ${fields.join()}`);
    const verdict = seen.compare(key, digest(fields.map((field) => sample[field]).join()));
    if (verdict !== 'different') return verdict === 'same' ? REPEAT : undefined;
    throw new FileProblem(
      'an earlier row has the same time and other values; if a column tells the two apart, name it with --column workload=NAME',
    );
  };
}
