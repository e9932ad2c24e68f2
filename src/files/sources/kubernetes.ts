import { parseBytes } from '../../core/units.js';
import { type JsonObject, listAt, property, SKIP, textAt } from '../tables/json.js';
import type { Source } from './source.js';

/** What a CronJob adds to the name of each Job (the time it was due), or the dash that ends a `generateName`. */
const GENERATED_ENDING = /(?<=.)-(\d{8}|\d{10})?$/;
/** What Kubernetes adds to a `generateName`. It leaves out vowels, so that it spells no words. */
const RANDOM_ENDING = /(?<=.)-[bcdfghj-np-tvwxz24-9]{5}$/;
const SERVICE_OWNERS = ['ReplicaSet', 'StatefulSet', 'DaemonSet', 'Node'];

/** `kubectl get jobs -o json` or `kubectl get pods -o json`. The runs of a CronJob are one job. */
export const kubernetes: Source = {
  format: 'kubernetes',
  // YAML, or the table of kubectl or argo, which rounds durations and has no dates.
  otherOutput: /^(- )?apiVersion: |^(NAMESPACE +)?NAME +(STATUS +)?(COMPLETIONS|READY|AGE) /,
  hint: 'export with -o json',
  records(list) {
    const items = Array.isArray(list.items) ? listAt(list, 'items') : [list];
    if (!items.some((item) => ['job', 'pod'].includes(kindOf(item)!))) return undefined;
    const jobs = new Set(
      items.filter((item) => kindOf(item) === 'job').map((job) => textAt(job, 'metadata.name')),
    );
    return items.map((item) => {
      if (kindOf(item) === 'job') return jobRecord(item);
      if (kindOf(item) !== 'pod') return { [SKIP]: 'neither a Job nor a pod' };
      const record = podRecord(item);
      if (jobs.has(ownerOf(item, ['Job']))) record[SKIP] = 'a pod beside its own Job';
      if (ownerOf(item, SERVICE_OWNERS)) record[SKIP] = 'a pod of a service';
      return record;
    });
  },
};

/** In lower case. The items of the API's own lists do not name their kind. */
function kindOf(item: unknown): string | undefined {
  if (!textAt(item, 'metadata.name')) return undefined;
  const byShape = textAt(item, 'spec.containers') ? 'pod' : textAt(item, 'spec.template') && 'job';
  return textAt(item, 'kind')?.trim().toLowerCase() ?? byShape;
}

export function ownerOf(item: unknown, kinds: string[]): string | undefined {
  const owners = listAt(item, 'metadata.ownerReferences');
  return textAt(
    owners.find((owner) => kinds.includes(textAt(owner, 'kind')!)),
    'name',
  );
}

/** The name without what differs from run to run. A pod has only its owner's whole name to go by. */
function jobOf(item: unknown): string {
  const name = textAt(item, 'metadata.generateName') ?? textAt(item, 'metadata.name')!;
  const owner = kindOf(item) === 'pod' ? ownerOf(item, ['Job', 'Workflow']) : undefined;
  if (owner === undefined) return name.replace(GENERATED_ENDING, '');
  const stem = owner.replace(GENERATED_ENDING.test(owner) ? GENERATED_ENDING : RANDOM_ENDING, '');
  // Argo names a step's pod WORKFLOW-TEMPLATE-HASH.
  return ownerOf(item, ['Job']) ? stem : stem + name.slice(owner.length).replace(/-\d+$/, '');
}

/** What every kind of object tells in the same way. */
export function recordOf(item: unknown): JsonObject {
  return {
    metadata: property(item, 'metadata'),
    job: ownerOf(item, ['CronJob']) ?? jobOf(item),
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
  const record = recordOf(pod);
  // A pod that failed in an init container never started the others.
  const hasBegun = listAt(pod, 'status.containerStatuses').some((each) => textAt(each, 'state.terminated'));
  const timedOut = textAt(pod, 'status.reason') === 'DeadlineExceeded';
  const stage = hasBegun || timedOut ? 'container' : 'initContainer';
  const containers = listAt(pod, `status.${stage}Statuses`);
  const times = (name: string): string[] =>
    containers
      .flatMap((each) => textAt(each, `state.terminated.${name}`) ?? [])
      .filter((time) => time > '1971')
      .sort();
  const killed = containers.find((each) => textAt(each, 'state.terminated.reason') === 'OOMKilled');
  const spec = listAt(pod, `spec.${stage}s`).find(
    (each) => killed && textAt(each, 'name') === textAt(killed, 'name'),
  );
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
