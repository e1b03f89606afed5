# Installs the chart with Flux. Replace the words in capitals, and create the Secret cherry-api first.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: cherry-autoscaler
  namespace: kube-system
spec:
  interval: 1h
  url: YOUR_COPY_OF_THIS_REPOSITORY
  ref:
    tag: YOUR_TAG
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cherry-autoscaler
  namespace: kube-system
spec:
  interval: 1h
  chart:
    spec:
      chart: charts/cherry-autoscaler
      sourceRef: {kind: GitRepository, name: cherry-autoscaler}
  # By default an upgrade leaves the CRDs as they were, and a pool's new fields are unknown to them.
  install: {crds: CreateReplace}
  upgrade: {crds: CreateReplace}
  values:
    clusterName: prod
    image:
      repository: YOUR_REGISTRY/cherry-autoscaler
    cherry:
      projectID: 123456
      existingSecret: cherry-api
    pools:
      workers:
        maxSize: 10
        plans: [amd-ryzen-9950x]
        regions: [LT-Siauliai, NL-Amsterdam]
