import { type Check, checkFraction, checkObject, checkText, invalid } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { fields, nullable, optional, record, where } from '../../core/shapes.js';
import { checkForeign, items, nullish, whole } from '../http/foreign-json.js';
import type { Handler, HandlerOptions } from '../http/handler.js';
import { HANDLER_OPTIONS, jsonHandler, Rejection } from '../http/handler.js';
import type { Assessment, Move } from '../../schedule/decision.js';
import { Scheduler } from '../../schedule/scheduler.js';
import { KubernetesCluster } from './cluster.js';
import { workloadOf } from './describe.js';
import type { Pod } from './objects.js';

/** Settings of {@link schedulerExtender}. */
export interface ExtenderOptions extends HandlerOptions {
  /** Nodes on which the pod's affinity would be lower are filtered out, unless all are. Default 0.6; 0 only scores. */
  threshold?: number;
}

const BEST_SCORE = 10;
/** Below a node that is known to be good, and above one that is known to be bad. */
const UNKNOWN_SCORE = 5;

/**
 * A kube-scheduler extender, for paths that end in `/filter` and `/prioritize`. It never leaves a pod without a node,
 * and with no data it lets every node through. Given a cluster, it also steers the replacements of evicted pods.
 */
export function schedulerExtender(
  source: KubernetesCluster | Scheduler,
  options: ExtenderOptions = {},
): Handler {
  const cluster = source instanceof KubernetesCluster ? source : undefined;
  const scheduler = cluster?.scheduler ?? source;
  if (!(scheduler instanceof Scheduler))
    throw invalid('source', 'a KubernetesCluster or a Scheduler', source);
  checkOptions('schedulerExtender', options, [...HANDLER_OPTIONS, 'threshold']);
  const threshold = checkFraction('threshold', options.threshold ?? 0.6);

  return jsonHandler(options, {
    method: 'POST',
    maxBodyBytes: 32 * 2 ** 20,
    answer({ path, body }) {
      const verb = path.slice(path.lastIndexOf('/') + 1);
      if (verb !== 'filter' && verb !== 'prioritize')
        throw new Rejection(404, 'The verbs are filter and prioritize');
      const { pod, names, nodes } = readRequest(body);
      const move = cluster?.claim(pod);
      const workload = cluster?.describe(pod) ?? workloadOf(pod);
      // A replacement is judged as the pod that it replaces, whose demand is known and whose room is reserved.
      const assessments = scheduler.assess({ ...workload, id: move?.workload ?? workload.id }, names);
      if (verb === 'prioritize')
        return assessments.map((each) => ({ Host: each.host, Score: scoreOf(each, move) }));
      const failed = objections(assessments, threshold, move);
      const passes = (_: unknown, index: number): boolean => !failed.has(names[index]!);
      const passed = nodes ? { Nodes: { items: nodes.filter(passes) } } : { NodeNames: names.filter(passes) };
      return { ...passed, FailedNodes: Object.fromEntries(failed) };
    },
  });
}

/** Why each node is ruled out. kube-scheduler has judged room and taints already, and knows them better. */
function objections(assessments: Assessment[], threshold: number, move?: Move): Map<string, string> {
  const canSteer = assessments.some(({ host }) => host === move?.to);
  const found = new Map<string, string>();
  for (const assessment of assessments) {
    const { host } = assessment;
    if (move && canSteer) {
      if (host !== move.to) found.set(host, `forerun is moving the pod to ${move.to}`);
    } else if (host === move?.from) {
      found.set(host, 'forerun evicted the pod from here');
    } else if (assessment.status === 'scored' && assessment.affinity < threshold) {
      const speed = assessment.affinity.toFixed(2);
      found.set(host, `forerun expects the pod to run at ${speed} of its speed here`);
    }
  }
  // Running slowly beats not running, and an empty answer would set off preemption.
  return assessments.every(({ host }) => found.has(host)) ? new Map<string, string>() : found;
}

function scoreOf(assessment: Assessment, move?: Move): number {
  if (assessment.host === move?.to) return BEST_SCORE;
  if (assessment.host === move?.from) return 0;
  // Squared, or two workloads that halve each other's speed would score as well as an unknown node.
  return assessment.status === 'scored' ? Math.round(BEST_SCORE * assessment.score ** 2) : UNKNOWN_SCORE;
}

const matching = (pattern: RegExp): Check<string> =>
  where(checkText, `text that matches ${String(pattern)}`, (text) => pattern.test(text));

// The lengths are those that Kubernetes allows.
const NAME = matching(/^[^\0\p{Cs}]{1,253}$/u);
const NAMESPACE = matching(/^[^\0\p{Cs}]{1,63}$/u);
const LABEL_VALUE = matching(/^[\w.-]{0,63}$/);
const OBJECTS = nullish(items(checkObject));

/** What has to hold for a pod to be read without a crash. */
const POD = fields({
  metadata: fields({
    name: NAME,
    namespace: optional(NAMESPACE),
    labels: optional(record(LABEL_VALUE)),
    annotations: optional(record(checkText)),
    ownerReferences: optional(items(fields({ kind: checkText, name: NAME, uid: checkText }))),
  }),
  spec: optional(
    fields({
      containers: OBJECTS,
      initContainers: OBJECTS,
      volumes: OBJECTS,
      topologySpreadConstraints: OBJECTS,
    }),
  ),
});

const REQUEST = fields({
  Pod: whole(POD) as Check<Pod>,
  NodeNames: nullish(items(checkText)),
  // Go writes an empty list as null.
  Nodes: nullish(
    fields({ items: nullable(items(whole(fields({ metadata: fields({ name: checkText }) })))) }),
  ),
});

/** The whole `nodes` come too, in the order of `names`, unless the scheduler is `nodeCacheCapable`. */
function readRequest(body: unknown): { pod: Pod; names: string[]; nodes?: unknown[] } {
  const malformed = (place = 'The body'): Error => new Rejection(400, `${place} is missing or malformed`);
  const { Pod: pod, NodeNames: names, Nodes: list } = checkForeign(REQUEST, body, malformed);
  if (names) return { pod, names };
  if (!list) throw new Rejection(400, 'Either NodeNames or Nodes is needed');
  const nodes = list.items ?? [];
  return { pod, names: nodes.map(({ metadata }) => metadata.name), nodes };
}
