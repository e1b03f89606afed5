# Buys whatever serves the waiting pods for the least money, on the spot market where it can.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: batch
  annotations:
    autoscaling.cherryservers.com/max-node-provision-time: 45m
spec:
  maxSize: 40
  requirements:
    minCPU: 8
    minMemory: 32Gi
    maxHourlyPrice: "1.00"
  regions: [LT-Siauliai]
  markets: [spot, on-demand]
  maxHourlySpend: "5.00"
  labels: {team: data}
  taints:
    - {key: batch, effect: NoSchedule}
  bootstrap:
    kubeadm: {}
