# All that KubernetesCluster and EvictionMover need.
apiVersion: v1
kind: Namespace
metadata:
  name: forerun
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: forerun
  namespace: forerun
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: forerun
rules:
  - apiGroups: ['']
    resources: [nodes, pods]
    verbs: [list, watch]
  # Leave this out if you use only the extender, or grant it through a Role in the namespaces where pods may move.
  - apiGroups: ['']
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: forerun
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: forerun
subjects:
  - kind: ServiceAccount
    name: forerun
    namespace: forerun
