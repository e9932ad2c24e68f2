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
    volumes?: { emptyDir?: object; hostPath?: object }[];
    nodeSelector?: Record<string, string>;
    affinity?: {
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

export function hasEnded(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}
