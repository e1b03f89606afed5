# Allows at most two nodes in one region, whatever their pool. Needs capacityQuotas.enabled.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityQuota
metadata:
  name: lithuania
spec:
  selector:
    matchLabels:
      topology.kubernetes.io/region: LT-Siauliai
  limits:
    resources:
      nodes: 2
