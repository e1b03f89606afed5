{{- $v := .Values }}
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
  {{- include "cherry.rules" (list . "cherry.clusterRules") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "cherry.metadata" (list . "" .Release.Namespace) | nindent 2 }}
rules:
  {{- include "cherry.rules" (list . "cherry.namespaceRules") }}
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
{{- if and $v.bootstrapTokens.enabled (not $v.dryRun) }}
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
