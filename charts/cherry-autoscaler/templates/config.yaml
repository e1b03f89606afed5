{{- $pools := include "cherry.dryRunPools" . }}
{{- if or .Values.cherry.apiKey .Values.cloudConfig $pools }}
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
  {{- with $pools }}
  pools.yaml: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.expanderPriorities }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cherry.priorityTable" $ }}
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
