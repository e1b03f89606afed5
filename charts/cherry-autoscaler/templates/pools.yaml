{{- if and .Release.IsInstall (not .Values.dryRun) }}
{{- range (include "cherry.livePools" . | fromYaml).items }}
  {{- if and .metadata.deletionTimestamp (get (default dict $.Values.pools) .metadata.name) }}
    {{- $patch := `--type=merge -p '{"metadata":{"finalizers":null}}'` }}
    {{- fail (printf "the pool %[1]s is being deleted, so the autoscaler would give its servers back. To keep them, run this and install again: kubectl patch cherrynodepool %[1]s %[2]s" .metadata.name $patch) }}
  {{- end }}
{{- end }}
{{- end }}
{{- /* A dry run makes no pool, since a live autoscaler would buy for it. It reads its own from a file. */}}
{{- if not .Values.dryRun }}{{ include "cherry.pools" . }}{{ end }}
