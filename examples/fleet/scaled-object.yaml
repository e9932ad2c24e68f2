# Scales the workers by the advice that keda.ts serves.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: archive-workers
spec:
  scaleTargetRef:
    name: archive-workers
  pollingInterval: 10
  minReplicaCount: 0
  maxReplicaCount: 50
  # While there is no advice: before the first job has been learnt, or when the advisor is down.
  fallback:
    failureThreshold: 3
    replicas: 2
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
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
