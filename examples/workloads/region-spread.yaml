# Four replicas that must be spread over two regions, from a pool that has no server yet.
#
# minDomains is what makes this work from zero. Without it, the scheduler counts only regions that have a node,
# and is content with one. The pool must list both regions.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spread
spec:
  replicas: 4
  selector:
    matchLabels: {app: spread}
  template:
    metadata:
      labels: {app: spread}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/region
          maxSkew: 1
          minDomains: 2
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: spread}
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "4"}
