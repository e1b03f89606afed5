{{- if or .Values.cherry.apiKey .Values.cloudConfig }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "cherry.metadata" (list . "" .Release.Namespace) | nindent 2 }}
data:
  {{- with .Values.cherry.apiKey }}
  api-key: {{ b64enc . | quote }}
  {{- end }}
  {{- with .Values.cloudConfig }}
  cloud-config: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.expanderPriorities }}
{{- /* The core fixes this name, so a dry run reads a live autoscaler's table where there is one. */}}
{{- if not (include "cherry.leftAlone" (list $ (and $.Values.dryRun (lookup "v1" "ConfigMap" $.Release.Namespace "cluster-autoscaler-priority-expander")))) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-priority-expander
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "cherry.labels" $ | nindent 4 }}
data:
  priorities: |
    {{- if kindIs "string" . }}
    {{- nindent 4 . }}
    {{- else }}
    {{- /* The expander wants its keys as numbers, which toYaml would quote. */}}
    {{- range $priority, $patterns := . }}
    {{ int $priority }}: {{ toJson $patterns }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
