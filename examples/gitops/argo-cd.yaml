# Installs the chart with Argo CD. Replace the words in capitals, and create the Secret cherry-api first.
# Argo CD applies the chart's CRDs at each sync. It never prunes a pool, since deleting one gives its servers back.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cherry-autoscaler
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: kube-system
  source:
    repoURL: YOUR_COPY_OF_THIS_REPOSITORY
    targetRevision: YOUR_TAG
    path: charts/cherry-autoscaler
    helm:
      valuesObject:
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
  syncPolicy:
    automated: {prune: true}
    syncOptions: [ServerSideApply=true]
