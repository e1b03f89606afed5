# Install the driver and the device plugin with NVIDIA's GPU Operator, which tolerates this taint.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: gpu
  annotations:
    # Until its GPUs show up, a node counts as starting.
    autoscaling.cherryservers.com/max-node-startup-time: 30m
spec:
  maxSize: 4
  plans: [simulated-gpu] # The sandbox's. `autoscaler plans` lists the real ones.
  regions: [LT-Siauliai]
  gpu:
    count: 2
  taints:
    - {key: nvidia.com/gpu, effect: NoSchedule}
  bootstrap:
    kubeadm: {}
