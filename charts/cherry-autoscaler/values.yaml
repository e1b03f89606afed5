# Required. Servers carry this name in their tag k8s-cluster, so no two clusters in a project may share it.
clusterName: ""

image:
  # Required. No image is published: `make image` builds one for your own registry.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:... It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets for pulling the image.
  pullSecrets: []

cherry:
  # Required. The project in which servers are bought.
  projectID: ""
  # A Secret in the release's namespace that holds the API key. Give this or apiKey. A new key needs no restart.
  existingSecret: ""
  # The key's name within that Secret.
  existingSecretKey: api-key
  # The API key itself, for a Secret that the chart makes.
  apiKey: ""
  # Another address for the API, ending in /v1/.
  apiURL: ""

# Logs and exports what would be bought, released or replaced, and does none of it. It is safe beside a live autoscaler.
# The release gets read rights alone, and its names end in -dry-run. It makes no pools: only the dry run itself sees those below.
dryRun: false

# Pools by name. Each is the spec of a CherryNodePool, and may add `annotations`.
# One that gives no `bootstrap` joins by kubeadm.
# Helm never deletes a pool. To retire one, remove it here, upgrade, and run `kubectl delete cherrynodepool NAME`.
pools: {}
#   workers:
#     maxSize: 10
#     plans: [amd-ryzen-9950x]
#     regions: [LT-Siauliai, NL-Amsterdam]

# Caps the hourly cost of all servers together, in the account's currency, such as "25.00".
maxHourlySpend: ""
# Stops purchases beyond pools' minimums once the month's spend would pass this amount, such as "5000". It deletes nothing.
maxMonthlySpend: ""

# These two are for pools that do not say.
# How much free room to have ready: None, Balanced, Fast or Instant. Defaults to Balanced, or to None without the paid-hour hold.
headroom: ""
# How firmly new pods are sent to servers in use: None, Mild or Strong. Defaults to Mild.
steering: ""

# Secrets that pools made outside this chart name in userDataSecretRef. Those of `pools` need no entry.
userDataSecrets: []

bootstrapTokens:
  # Lets the autoscaler make a join token for each server. An admission policy keeps it from writing any other Secret.
  enabled: true

# For users of the in-tree provider: the cloud-config's text...
cloudConfig: ""
# ...or a Secret in the release's namespace that holds it.
cloudConfigSecret:
  name: ""
  key: cloud-config
# The pools of that cloud-config, each with name, minSize and maxSize.
autoscalingGroups: []

# Each of these three also installs its CRD, unless the cluster has it already. See docs/reference/chart.md.
provisioningRequests:
  # All-or-nothing scale-ups.
  enabled: false
capacityBuffers:
  # Spare nodes that hide the wait for a server.
  enabled: false
capacityQuotas:
  # Limits on the nodes that a label selector picks.
  enabled: false

# The priority expander's table: regular expressions over group ids, by priority. Setting it turns that expander on.
expanderPriorities: {}

# Flags by name. A null value gives the bare flag, and a list repeats it. They win over the chart's own.
extraArgs: {}
# Environment variables, as a map of names to values or as a list in Kubernetes' own form.
extraEnv: {}
extraVolumes: []
extraVolumeMounts: []

# One replica leads, and any others stand by.
replicaCount: 1
resources:
  requests:
    cpu: 100m
    memory: 256Mi
priorityClassName: system-cluster-critical
nodeSelector: {}
# The control plane is often the only place that the autoscaler does not manage.
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
# By default the pod stays off the nodes that it manages. Setting nodeAffinity here replaces that rule.
affinity: {}
# One with no labelSelector gets that of the autoscaler's pods.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
# The pod's security context.
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# The spec of a PodDisruptionBudget, without its selector. Null makes none.
podDisruptionBudget:
  maxUnavailable: 1

rbac:
  # Makes the roles and their bindings.
  create: true
  serviceAccount:
    create: true
    # Defaults to the release's full name.
    name: ""
    annotations: {}
    automountServiceAccountToken: true

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  # Defaults to the release's namespace.
  namespace: ""
  interval: 30s
  path: /metrics
  # Labels by which Prometheus selects the monitor.
  selector: {}
  annotations: {}
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  # Defaults to the release's namespace.
  namespace: ""
  interval: ""
  additionalLabels: {}
  # Rules to add to the built-in alerts.
  rules: []

grafanaDashboard:
  # Makes a ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"

# Labels for every object of the chart, and for the pods.
commonLabels: {}
nameOverride: ""
fullnameOverride: ""
