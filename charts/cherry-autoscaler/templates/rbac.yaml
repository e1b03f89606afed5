{{- $v := .Values }}
{{- $flags := include "cherry.flags" . | fromYaml }}
{{- if $v.rbac.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "cherry.serviceAccount" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "cherry.labels" . | nindent 4 }}
  {{- with $v.rbac.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ $v.rbac.serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- if $v.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "cherry.metadata" (list . "" "") | nindent 2 }}
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "cherry.metadata" (list . "" .Release.Namespace) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create{{ if contains "priority" (toString $flags.expander) }}, list, watch{{ end }}]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ dig "order-record-name" "cherry-autoscaler-orders" $flags | quote }}]
    verbs: [get, update]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "cherry.metadata" (list . "-cluster-info" "kube-public") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, kube-root-ca.crt]
    verbs: [get]
{{- $bindings := list (list "ClusterRole" "" "") (list "Role" "" .Release.Namespace) (list "Role" "-cluster-info" "kube-public") }}
{{- if $v.bootstrapTokens.enabled }}
{{- $bindings = append $bindings (list "Role" "-tokens" "kube-system") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "cherry.metadata" (list . "-tokens" "kube-system") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
{{- end }}
{{- range $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ first . }}Binding
metadata:
  {{- include "cherry.metadata" (prepend (rest .) $) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ first . }}
  name: {{ printf "%s%s" (include "cherry.fullname" $) (index . 1) | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "cherry.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
