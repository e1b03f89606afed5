{{- define "cherry.clusterRules" }}
{{- $v := .Values }}
  # What the scheduler's simulation reads.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices, deviceclasses]
    verbs: [list, watch]
  # Labelling, draining and removing nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, update, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [autoscaling.cherryservers.com]
    resources: [cherrynodepools]
    verbs: [list, watch, patch]
  - apiGroups: [autoscaling.cherryservers.com]
    resources: [cherrynodepools/status]
    verbs: [update]
  - apiGroups: [autoscaling.cherryservers.com]
    resources: [cherryservers]
    verbs: [list, watch, create, update, delete]
  {{- if $v.provisioningRequests.enabled }}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, delete]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch]
  {{- end }}
  {{- if $v.capacityBuffers.enabled }}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets/scale, statefulsets/scale]
    verbs: [get]
  {{- end }}
  {{- if $v.capacityQuotas.enabled }}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacityquotas/status]
    verbs: [patch]
  {{- end }}
{{- end }}

{{- define "cherry.namespaceRules" }}
{{- $v := .Values }}
{{- $flags := include "cherry.flags" . | fromYaml }}
{{- $record := dig "order-record-name" "cherry-autoscaler-orders" $flags | include "cherry.text" }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create{{ if contains "priority" (toString $flags.expander) }}, list, watch{{ end }}]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ quote $record }}, {{ printf "%s-history" $record | quote }}]
    verbs: [get, update]
  {{- if not $v.dryRun }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ dig "status-config-map-name" "cluster-autoscaler-status" $flags | quote }}]
    verbs: [get, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ dig "leader-elect-resource-name" "cluster-autoscaler" $flags | quote }}]
    verbs: [get, update]
  {{- end }}
  {{- $secrets := $v.userDataSecrets }}
  {{- range $v.pools }}
    {{- with dig "bootstrap" "userDataSecretRef" "name" "" (default dict .) }}{{ $secrets = append $secrets . }}{{ end }}
  {{- end }}
  {{- with $secrets }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ uniq . | toJson }}
    verbs: [get]
  {{- end }}
{{- end }}
