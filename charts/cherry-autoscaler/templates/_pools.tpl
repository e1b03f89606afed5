{{/* The pools of the values, as a YAML stream. It is empty if there are none. */}}
{{- define "cherry.pools" -}}
{{- range $name, $pool := .Values.pools }}
{{- if $pool }}
{{- $spec := omit (deepCopy $pool) "annotations" }}
{{- $bootstrap := default dict $spec.bootstrap }}
{{- if not (pick $bootstrap "kubeadm" "k3s" "rke2" "userData" "userDataSecretRef") }}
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
  annotations:
    {{- /* Deleting a pool gives its servers back, which no uninstall or rollback may do. */}}
    {{- range $key, $value := mergeOverwrite (include "cherry.keep" $ | fromYaml) (default dict $pool.annotations) }}
    {{ quote $key }}: {{ include "cherry.text" $value | quote }}
    {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The same, in a dry run alone. */}}
{{- define "cherry.dryRunPools" -}}
{{- if .Values.dryRun }}{{ include "cherry.pools" . }}{{ end }}
{{- end }}
