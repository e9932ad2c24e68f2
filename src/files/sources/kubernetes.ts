import { parseBytes } from '../../core/units.js';
import { type JsonObject, listAt, property, textAt } from '../tables/json.js';
import type { Source } from './source.js';

/** What a CronJob adds to the name of each Job (the time it was due), and the dash before a random ending. */
const GENERATED_ENDING = /(?<=.)-(\d{8}|\d{10})?$/;

/** `kubectl get jobs -o json` or `kubectl get pods -o json`. The runs of a CronJob are one job. */
export const kubernetes: Source = {
  format: 'kubernetes',
  records(list) {
    const items = Array.isArray(list.items) ? listAt(list, 'items') : [list];
    const jobs = new Set(
      items.filter((item) => kindOf(item) === 'Job').map((job) => textAt(job, 'metadata.name')),
    );
    const records = items.map((item) => {
      if (kindOf(item) === 'Job') return jobRecord(item);
      // A pod beside its Job is the same run.
      return kindOf(item) === 'Pod' && !jobs.has(ownerOf(item, 'Job')) ? podRecord(item) : undefined;
    });
    return records.some(Boolean) ? records.map((record) => record ?? {}) : undefined;
  },
};

/** The items of the API's own lists do not name their kind. */
function kindOf(item: unknown): string | undefined {
  if (!textAt(item, 'metadata.name')) return undefined;
  return (
    textAt(item, 'kind') ?? (textAt(item, 'spec.containers') ? 'Pod' : textAt(item, 'spec.template') && 'Job')
  );
}

function ownerOf(item: unknown, kind: string): string | undefined {
  return textAt(
    listAt(item, 'metadata.ownerReferences').find((owner) => textAt(owner, 'kind') === kind),
    'name',
  );
}

function recordOf(item: unknown): JsonObject {
  const name =
    ownerOf(item, 'Job') ?? textAt(item, 'metadata.generateName') ?? textAt(item, 'metadata.name')!;
  return {
    metadata: property(item, 'metadata'),
    job: ownerOf(item, 'CronJob') ?? name.replace(GENERATED_ENDING, ''),
    id: textAt(item, 'metadata.uid'),
    submitted: textAt(item, 'metadata.creationTimestamp'),
    start: textAt(item, 'status.startTime'),
    limitSeconds: textAt(item, 'spec.activeDeadlineSeconds'),
    'label:namespace': textAt(item, 'metadata.namespace'),
  };
}

function jobRecord(job: unknown): JsonObject {
  const failure = listAt(job, 'status.conditions').find(
    (condition) => textAt(condition, 'type') === 'Failed' && textAt(condition, 'status') === 'True',
  );
  const end = textAt(failure, 'lastTransitionTime') ?? textAt(job, 'status.completionTime');
  const timedOut = textAt(failure, 'reason') === 'DeadlineExceeded';
  return { ...recordOf(job), end, outcome: failure ? 'failed' : end ? 'ok' : 'running', timedOut };
}

/** A pod runs from the start of its first container, after any pull, to the end of its last. */
function podRecord(pod: unknown): JsonObject {
  const [record, containers] = [recordOf(pod), listAt(pod, 'status.containerStatuses')];
  const times = (name: string): string[] =>
    containers
      .flatMap((each) => textAt(each, `state.terminated.${name}`) ?? [])
      .filter((time) => time > '1971')
      .sort();
  const killed = containers.find((each) => textAt(each, 'state.terminated.reason') === 'OOMKilled');
  const spec = listAt(pod, 'spec.containers').find(
    (each) => killed && textAt(each, 'name') === textAt(killed, 'name'),
  );
  const timedOut = textAt(pod, 'status.reason') === 'DeadlineExceeded';
  // The containers of a pod that passed its deadline often have no end.
  const deadline = timedOut && Date.parse(String(record.start)) + 1000 * Number(record.limitSeconds);
  return {
    ...record,
    start: times('startedAt')[0] ?? record.start,
    end: times('finishedAt').at(-1) ?? (deadline ? new Date(deadline).toJSON() : undefined),
    outcome: textAt(pod, 'status.phase')?.replace('Unknown', 'running') ?? 'pending',
    timedOut,
    killed: textAt(pod, 'status.reason') === 'Evicted',
    outOfMemory: killed !== undefined && textAt(pod, 'status.phase') === 'Failed',
    'peak_memory [B]': parseBytes(textAt(spec, 'resources.limits.memory') ?? '', 1000),
    host: textAt(pod, 'spec.nodeName'),
  };
}
