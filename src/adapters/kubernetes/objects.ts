/** The metadata of a Kubernetes object, as far as it is read here. */
export interface ObjectMetadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { kind: string; name: string; uid: string; controller?: boolean }[];
}

/** A pod's container, as far as it is read here. */
export interface Container {
  restartPolicy?: string;
  resources?: { requests?: Record<string, string> };
}

/** One condition of a pod's node affinity. */
export interface NodeRequirement {
  key: string;
  operator: string;
  values?: string[];
}

/** A pod as the API server sends it. Only the fields that are read here are listed. */
export interface Pod {
  metadata: ObjectMetadata;
  spec?: {
    nodeName?: string;
    schedulerName?: string;
    priority?: number;
    containers?: Container[];
    initContainers?: Container[];
    resources?: Container['resources'];
    overhead?: Record<string, string>;
    volumes?: { emptyDir?: object; hostPath?: object; persistentVolumeClaim?: object }[];
    topologySpreadConstraints?: { whenUnsatisfiable?: string }[];
    nodeSelector?: Record<string, string>;
    affinity?: {
      podAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: object[] };
      podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: object[] };
      nodeAffinity?: {
        requiredDuringSchedulingIgnoredDuringExecution?: {
          nodeSelectorTerms: { matchExpressions?: NodeRequirement[]; matchFields?: NodeRequirement[] }[];
        };
      };
    };
  };
  status?: { phase?: string; conditions?: { type: string; status: string; message?: string }[] };
}

/** A node as the API server sends it. Only the fields that are read here are listed. */
export interface KubernetesNode {
  metadata: ObjectMetadata;
  spec?: { unschedulable?: boolean; taints?: { effect: string }[] };
  status?: { allocatable?: Record<string, string> };
}

/** `namespace/name` for a pod, and the name alone for a node. */
export function idOf({ metadata: { namespace, name } }: { metadata: ObjectMetadata }): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function controllerOf(pod: Pod): { kind: string; name: string; uid: string } | undefined {
  return pod.metadata.ownerReferences?.find((owner) => owner.controller);
}

/** Whether the pod's node selector and required node affinity let it run on the node. */
export function selects({ spec = {} }: Pod, { metadata }: KubernetesNode): boolean {
  const labels = new Map(Object.entries(metadata.labels ?? {}));
  if (Object.entries(spec.nodeSelector ?? {}).some(([key, value]) => labels.get(key) !== value)) return false;
  const terms =
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (!terms) return true;
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(labels.get(requirement.key), requirement)) &&
      // The name is the only field that can be selected on.
      matchFields.every((requirement) => meets(metadata.name, requirement)),
  );
}

function meets(value: string | undefined, { operator, values = [] }: NodeRequirement): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(value) === (operator === 'In');
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === 'Exists';
}
