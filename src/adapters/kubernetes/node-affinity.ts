import type { KubernetesNode, NodeRequirement, Pod } from './objects.js';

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
