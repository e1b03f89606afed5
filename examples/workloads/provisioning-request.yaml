# Buys room for all three pods or for none. Needs provisioningRequests.enabled.
apiVersion: v1
kind: PodTemplate
metadata:
  name: training
template:
  spec:
    containers:
      - name: main
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: "12", memory: 32Gi}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  name: training
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets:
    - count: 3
      podTemplateRef: {name: training}
