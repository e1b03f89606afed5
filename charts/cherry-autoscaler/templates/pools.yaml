{{- range $name, $pool := .Values.pools }}
{{- if $pool }}
{{- $spec := omit (deepCopy $pool) "annotations" }}
{{- $bootstrap := default dict $spec.bootstrap }}
{{- if not (or (hasKey $bootstrap "kubeadm") (hasKey $bootstrap "userData") (hasKey $bootstrap "userDataSecretRef")) }}
  {{- $_ := set $spec "bootstrap" (set $bootstrap "kubeadm" dict) }}
{{- end }}
{{- if hasKey $spec "maxHourlySpend" }}
  {{- $_ := set $spec "maxHourlySpend" (include "cherry.text" $spec.maxHourlySpend) }}
{{- end }}
---
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "cherry.labels" $ | nindent 4 }}
  {{- with $pool.annotations }}
  annotations:
    {{- range $key, $value := . }}
    {{ quote $key }}: {{ include "cherry.text" $value | quote }}
    {{- end }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
