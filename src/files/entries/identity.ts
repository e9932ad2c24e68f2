import { SAMPLE_FIELDS } from '../../core/sample.js';
import type { RunEntry, UsageEntry } from '../options.js';
import { FileProblem } from '../problems.js';
import { digest, Fingerprints } from './fingerprints.js';
import type { RunDraft } from './run-rows.js';
import type { UsageDraft } from './usage-rows.js';

const REPEAT = 'a repeat of an earlier row';
const HOUR_MS = 3_600_000;
/** This many samples at instants that are taken, and this share of all, are no accident of the clock. */
const MANY_CLASHES = { count: 10, share: 1 / 3 };

/**
 * Gives the runs of one file ids that every later export of the same source will give them again, or says why
 * one is left out. What goes into an id is part of the stored format: changing it would import old files anew.
 */
export function runIdentifier(): (job: string, draft: RunDraft) => RunEntry | string {
  const seen = new Fingerprints();
  const chains = new Map<string, string>();
  return (job, { run, sourceId, plain }) => {
    const content = `${run.time} ${plain.seconds} ${plain.outcome} ${JSON.stringify(plain.host)}`;
    if (run.id !== undefined) {
      const verdict = seen.compare(digest(`${job}\0${run.id}`), digest(content));
      if (verdict === 'different') run.id = digest(`${run.id}\0${content}`);
      return verdict === 'same' ? REPEAT : { job, run };
    }
    if (run.time === undefined && sourceId === undefined) {
      // Without a time, a run is told from its like by all the runs before it.
      chains.set(job, (run.id = digest(`${chains.get(job) ?? ''}\0${content}`)));
      return { job, run };
    }
    const id = digest(`${job}\0${sourceId ?? ''}\0${content}`);
    const earlier = seen.update(id, (count) => count + 1);
    // Ids that rise with time go to the end of the store's index, which is many times quicker than all over it.
    const prefix = run.time === undefined ? '' : `${Math.floor(Math.abs(run.time) / 1000).toString(36)}-`;
    run.id = `${prefix}${id.slice(0, 16)}${earlier === 0 ? '' : `-${earlier + 1}`}`;
    // An id that ends in a plus sign was cut short, and several runs may share what is left.
    const isWhole = sourceId !== undefined && !sourceId.endsWith('+');
    return earlier > 0 && isWhole && run.time !== undefined ? REPEAT : { job, run };
  };
}

/**
 * A store keeps one sample for each instant. Clocks do show a second or an hour twice, and then the first sample
 * stands, but a file whose rows belong to several workloads must not pass unnoticed.
 *
 * @param repeated - The later instant of each reading of a zone's clock that occurs twice, by the earlier.
 */
export function sampleChecker(
  repeated: Map<number, number>,
): (workload: string, draft: UsageDraft) => UsageEntry | string {
  const seen = new Fingerprints();
  const rhythms = new Map<string, { last: number; step: number; setBackAt?: number }>();
  let [rows, clashes] = [0, 0];
  return (workload, { sample, otherNames }) => {
    const fields = SAMPLE_FIELDS.filter((field) => sample[field] !== undefined);
    const series = `${workload}\0${fields.join()}`;
    const rhythm = rhythms.get(series) ?? rhythms.set(series, { last: sample.time, step: 0 }).get(series)!;
    const offBeat = (time: number): number => Math.abs(time - rhythm.last - rhythm.step);
    const later = repeated.get(sample.time);
    if (later !== undefined && offBeat(later) < offBeat(sample.time)) sample.time = later;
    if (Math.abs(offBeat(sample.time) - HOUR_MS) < Math.min(Math.abs(rhythm.step), HOUR_MS / 2))
      rhythm.setBackAt = sample.time;
    else rhythm.step = sample.time - rhythm.last || rhythm.step;
    rhythm.last = sample.time;
    rows++;

    const key = `${series}\0${sample.time}`;
    const verdict = seen.compare(digest(key), digest(fields.map((field) => sample[field]).join()));
    const isOther = otherNames && seen.compare(digest(`${key} names`), digest(otherNames)) === 'different';
    if (verdict !== 'different') return verdict === 'same' ? REPEAT : { workload, sample };
    const sinceSetBack = Math.abs(sample.time - rhythm.setBackAt!);
    if (!(sinceSetBack > 0 && sinceSetBack < HOUR_MS)) clashes++;
    const isMany = clashes >= MANY_CLASHES.count && clashes >= MANY_CLASHES.share * rows;
    if (!isOther && !(isMany && otherNames !== undefined))
      return sinceSetBack < HOUR_MS
        ? 'an hour that repeats, as when clocks go back (--time-zone)'
        : 'a second sample of the same instant';
    throw new FileProblem(
      'an earlier row has the same time and other values; if a column tells the two apart, name it with --column workload=NAME',
    );
  };
}
