# Takes over from the in-tree provider, with its Secrets as they are. Change the names to yours.
clusterName: prod
image:
  repository: cherry-autoscaler
cherry:
  projectID: 123456
  existingSecret: cluster-autoscaler-cherry
  existingSecretKey: authtoken
cloudConfigSecret:
  name: cluster-autoscaler-cloud-config
autoscalingGroups:
  - {name: workers, minSize: 0, maxSize: 10}
  - {name: small, minSize: 1, maxSize: 5}
# Leave these out, and each server gets a token of its own.
extraEnv:
  - name: BOOTSTRAP_TOKEN_ID
    valueFrom:
      secretKeyRef: {name: bootstrap-token-cluster-autoscaler, key: token-id}
  - name: BOOTSTRAP_TOKEN_SECRET
    valueFrom:
      secretKeyRef: {name: bootstrap-token-cluster-autoscaler, key: token-secret}
