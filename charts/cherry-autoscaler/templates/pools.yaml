{{- if and .Release.IsInstall (not .Values.dryRun) }}
{{- range (include "cherry.livePools" . | fromYaml).items }}
  {{- if and .metadata.deletionTimestamp (get (default dict $.Values.pools) .metadata.name) }}
    {{- $patch := `--type=merge -p '{"metadata":{"finalizers":null}}'` }}
    {{- fail (printf "the pool %[1]s is being deleted, so the autoscaler would give its servers back. To keep them, run this and install again: kubectl patch cherrynodepool %[1]s %[2]s" .metadata.name $patch) }}
  {{- end }}
{{- end }}
{{- end }}
{{- $live := dict }}
{{- $forDryRun := dict }}
{{- if .Values.dryRun }}
  {{- range (include "cherry.livePools" . | fromYaml).items }}{{ $_ := set $live .metadata.name . }}{{ end }}
  {{- /* The pause keeps a live autoscaler from buying for the pool. A dry run disregards it. */}}
  {{- $forDryRun = dict "autoscaling.cherryservers.com/dry-run" "true" "autoscaling.cherryservers.com/paused" "true" }}
{{- end }}
{{- range $name, $pool := .Values.pools }}
{{- if and $pool (not (include "cherry.leftAlone" (list $ (get $live $name)))) }}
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
    {{- range $key, $value := mergeOverwrite (include "cherry.keep" $ | fromYaml) (default dict $pool.annotations) $forDryRun }}
    {{ quote $key }}: {{ include "cherry.text" $value | quote }}
    {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
