# Scales the workers by the advice that keda.ts serves.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: archive-workers
spec:
  scaleTargetRef:
    name: archive-workers
  pollingInterval: 10
  # In KEDA 2.17.0 to 2.18.3 the fallback never leaves zero: there, use 1 to have workers while the advisor is down.
  minReplicaCount: 0
  maxReplicaCount: 50
  # While the advisor is down, keep the pool, and at least 2. Before KEDA 2.17, remove `behavior` and use 50.
  fallback:
    failureThreshold: 3
    replicas: 2
    behavior: currentReplicasIfHigher
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          # The advice assumes that all new replicas start at once. By default the HPA adds 4, or doubles, in 15 s.
          stabilizationWindowSeconds: 0
          policies:
            - type: Pods
              value: 50
              periodSeconds: 1
        scaleDown:
          # The advice is stabilised already.
          stabilizationWindowSeconds: 0
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://archive-advisor.default.svc:8080/advice
        valueLocation: replicas
        # The value is a total, and one replica takes 1 of it.
        targetValue: '1'
        authMode: bearer
      authenticationRef:
        name: archive-advisor
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: archive-advisor
spec:
  secretTargetRef:
    - parameter: token
      name: archive-advisor
      key: token
