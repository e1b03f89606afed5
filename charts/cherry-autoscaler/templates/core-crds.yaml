{{- /* These are templates, and not in crds/, so that an upgrade which turns a feature on installs its CRD. */}}
{{- range $feature := list "provisioningRequests" "capacityBuffers" "capacityQuotas" }}
{{- if (get $.Values $feature).enabled }}
{{- $crd := $.Files.Get (printf "files/core-crds/%s.yaml" (lower $feature)) | fromYaml }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- /* A CRD that someone else installed stays theirs. */}}
{{- if or (not $live) (include "cherry.owns" (list $ $live)) }}
{{- $metadata := dict "labels" (include "cherry.labels" $ | fromYaml) "annotations" (include "cherry.keep" $ | fromYaml) }}
---
{{ merge (dict "metadata" $metadata) $crd | toYaml }}
{{- end }}
{{- end }}
{{- end }}
