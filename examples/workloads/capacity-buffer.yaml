# Keeps room for two more such pods, so that they start without the wait for a server. Needs capacityBuffers.enabled.
apiVersion: v1
kind: PodTemplate
metadata:
  name: spare
template:
  spec:
    containers:
      - name: main
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: "12", memory: 32Gi}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: spare
spec:
  replicas: 2
  podTemplateRef: {name: spare}
