# For a second kube-scheduler (--config). Pods choose it with `schedulerName: forerun`.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceName: forerun-scheduler
# In a cluster of over 100 nodes the extender would otherwise see only some, and perhaps not a move's destination.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: forerun
extenders:
  # Put the handler's token in place of TOKEN: it is sent as the password.
  - urlPrefix: http://scheduler:TOKEN@forerun.forerun.svc:8080/extender
    filterVerb: filter
    prioritizeVerb: prioritize
    weight: 5
    httpTimeout: 5s
    # Sends the nodes' names rather than the nodes.
    nodeCacheCapable: true
    # Pods are still scheduled while the extender is down.
    ignorable: true
