import { inUnit, parseBytes } from '../../core/units.js';
import type { Amounts } from '../../schedule/demand.js';
import type { HostSpec, WorkloadSpec } from '../../schedule/specs.js';
import { type Container, controllerOf, idOf, type KubernetesNode, type Pod } from './objects.js';

const MOVABLE = 'forerun/movable';
/** Their pods can be replaced without losing work. */
const REPLACING = ['ReplicaSet', 'StatefulSet', 'ReplicationController'];
/** Their pods belong to one node. */
const NODE_BOUND = ['DaemonSet', 'Node'];
/** `system-cluster-critical` and above. */
const CRITICAL_PRIORITY = 2e9;
/** Kubernetes writes cores like bytes, with these prefixes besides. Its `m` is a thousandth, and `M` a million. */
const FRACTIONS: Record<string, number> = { n: 1e-9, u: 1e-6, m: 1e-3 };

/** The number in a Kubernetes quantity such as `250m`, `1.5Gi` or `1e3`; undefined for anything else. */
export function parseQuantity(quantity: unknown): number | undefined {
  if (typeof quantity !== 'string' && typeof quantity !== 'number') return undefined;
  const [, amount = '', fraction = ''] = /^([^-num][^num]*)([num]?)$/.exec(String(quantity)) ?? [];
  const value = parseBytes(amount, 1000);
  return value && inUnit(value, FRACTIONS[fraction] ?? 1);
}

export function hostOf(node: KubernetesNode): HostSpec {
  const { cpu, memory, pods } = node.status?.allocatable ?? {};
  const { unschedulable = false, taints = [] } = node.spec ?? {};
  return {
    id: node.metadata.name,
    capacity: { cpu: parseQuantity(cpu) || undefined, memory: parseQuantity(memory) || undefined },
    maxWorkloads: parseQuantity(pods),
    // A control-plane node looks invitingly empty, but few pods could follow a move there.
    cordoned: unschedulable || taints.some(({ effect }) => effect !== 'PreferNoSchedule'),
  };
}

export function workloadOf(pod: Pod, schedulerName?: string): WorkloadSpec {
  return {
    id: idOf(pod),
    kind: kindOf(pod),
    requests: requestsOf(pod),
    pinned: !isMovable(pod, schedulerName),
  };
}

/** The Deployment, CronJob or other controller, so that a new revision or run inherits what is known. */
function kindOf(pod: Pod): string | undefined {
  const { namespace = 'default', labels = {} } = pod.metadata;
  const owner = controllerOf(pod);
  let name = owner?.name ?? labels['app.kubernetes.io/name'] ?? labels.app;
  const hash = `-${labels['pod-template-hash']}`;
  if (owner?.kind === 'ReplicaSet' && owner.name.endsWith(hash)) name = owner.name.slice(0, -hash.length);
  if (owner?.kind === 'Job') name = owner.name.replace(/-\d{8,}$/, '');
  // The owner of a static pod is its node.
  return name && owner?.kind !== 'Node' ? `${namespace}/${name}` : undefined;
}

/** As kube-scheduler counts them: sidecars run throughout, and other init containers one at a time. */
function requestsOf({ spec = {} }: Pod): Amounts {
  const requests: Amounts = {};
  for (const resource of ['cpu', 'memory'] as const) {
    const of = ({ resources }: Container): number => parseQuantity(resources?.requests?.[resource]) ?? 0;
    let [running, peak] = [0, 0];
    for (const container of spec.initContainers ?? []) {
      peak = Math.max(peak, running + of(container));
      if (container.restartPolicy === 'Always') running += of(container);
    }
    for (const container of spec.containers ?? []) running += of(container);
    const total = (of(spec) || Math.max(peak, running)) + (parseQuantity(spec.overhead?.[resource]) ?? 0);
    if (total > 0) requests[resource] = total;
  }
  return requests;
}

function isMovable(pod: Pod, schedulerName?: string): boolean {
  const { metadata, spec = {} } = pod;
  const owner = controllerOf(pod);
  if (!owner || NODE_BOUND.includes(owner.kind) || metadata.deletionTimestamp) return false;
  if (schedulerName !== undefined && spec.schedulerName !== schedulerName) return false;
  const choice = metadata.annotations?.[MOVABLE];
  if (choice !== undefined) return choice === 'true';
  const hasLocalData = spec.volumes?.some(({ emptyDir, hostPath }) => emptyDir ?? hostPath);
  // Whether another node meets these is not worked out here, and an eviction might leave the pod with none.
  const dependsOnOthers =
    spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length ||
    spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length ||
    spec.topologySpreadConstraints?.some(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule');
  return (
    REPLACING.includes(owner.kind) &&
    !hasLocalData &&
    !dependsOnOthers &&
    (spec.priority ?? 0) < CRITICAL_PRIORITY
  );
}
