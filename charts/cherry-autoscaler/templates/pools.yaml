{{- $isLive := and (not .Release.IsInstall) (lookup "apps/v1" "Deployment" .Release.Namespace (include "cherry.fullname" .)) }}
{{- if and (not .Values.dryRun) (not $isLive) }}
{{- range (include "cherry.livePools" . | fromYaml).items }}
  {{- if and .metadata.deletionTimestamp (get (default dict $.Values.pools) .metadata.name) }}
    {{- $patch := `--type=merge -p '{"metadata":{"finalizers":null}}'` }}
    {{- fail (printf "the pool %[1]s is being deleted, so the autoscaler would give its servers back. To keep them, run this and install again: kubectl patch cherrynodepool %[1]s %[2]s" .metadata.name $patch) }}
  {{- end }}
{{- end }}
{{- end }}
{{- if and .Values.dryRun .Release.IsUpgrade }}
{{- range (include "cherry.livePools" . | fromYaml).items }}
  {{- if and (include "cherry.owns" (list $ .)) (ne (get .metadata.annotations "helm.sh/resource-policy") "keep") }}
    {{- fail (printf "a dry run in place of this release would delete its pool %s, which lacks the annotation helm.sh/resource-policy: keep. Install the dry run under another name, or give the pool that annotation" .metadata.name) }}
  {{- end }}
{{- end }}
{{- end }}
{{- /* A dry run makes no pool, since a live autoscaler would buy for it. It reads its own from a file. */}}
{{- if not .Values.dryRun }}{{ include "cherry.pools" . }}{{ end }}
