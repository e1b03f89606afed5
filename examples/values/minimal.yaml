clusterName: prod
image:
  repository: cherry-autoscaler # Where you pushed the result of `make image`.
cherry:
  projectID: 123456
  existingSecret: cherry-api
pools:
  workers:
    maxSize: 10
    plans: [amd-ryzen-9950x]
    regions: [LT-Siauliai, NL-Amsterdam]
