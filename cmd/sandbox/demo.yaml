apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: workers
  annotations:
    autoscaling.cherryservers.com/scale-down-unneeded-time: 4s
    capacity.cluster-autoscaler.kubernetes.io/cpu: "32"
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai, NL-Amsterdam]
  maxHourlySpend: "5.00"
  paidHourHold: false
  disruption:
    replaceOn: [Drifted]
    budgets: [{nodes: "100%"}] # The default of 10% would make a long demo.
  bootstrap:
    kubeadm: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "10", memory: 32Gi}
