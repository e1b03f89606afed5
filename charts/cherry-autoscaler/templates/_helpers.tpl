{{- define "cherry.name" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* A dry run's names differ from those of any live release, also of one with the same name or fullnameOverride. */}}
{{- define "cherry.fullname" -}}
{{- $name := include "cherry.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- $full = default $full .Values.fullnameOverride -}}
{{- if .Values.dryRun }}{{ $full | trimSuffix "-dry-run" | trunc 42 | trimSuffix "-" }}-dry-run{{ else }}{{ $full | trunc 50 | trimSuffix "-" }}{{ end }}
{{- end }}

{{- define "cherry.serviceAccount" -}}
{{ default (ternary (include "cherry.fullname" .) "default" .Values.rbac.serviceAccount.create) .Values.rbac.serviceAccount.name }}
{{- end }}

{{- define "cherry.selector" -}}
app.kubernetes.io/name: {{ include "cherry.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cherry.ownLabels" -}}
{{ include "cherry.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* An object's labels: the chart's own, and the commonLabels that do not clash with them. */}}
{{- define "cherry.labels" -}}
{{ include "cherry.ownLabels" . }}
{{- $own := include "cherry.ownLabels" . | fromYaml }}
{{- range $key, $value := .Values.commonLabels }}
{{- if not (hasKey $own $key) }}
{{ quote $key }}: {{ include "cherry.text" $value | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "cherry.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository }}
{{- if or $image.tag (not $image.digest) }}:{{ include "cherry.text" (default .Chart.AppVersion $image.tag) }}{{ end }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Whether an object that is in the cluster belongs to this release: "true" or "". Takes a list: the root and the object. */}}
{{- define "cherry.owns" -}}
{{- $release := (first .).Release -}}
{{- $annotations := dig "metadata" "annotations" dict (last .) -}}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end }}
{{- end }}

{{/* The cluster's pools, as YAML under `items`. There are none when Helm has no cluster to ask. */}}
{{- define "cherry.livePools" -}}
{{- if .Capabilities.APIVersions.Has "autoscaling.cherryservers.com/v1alpha1" }}
{{- lookup "autoscaling.cherryservers.com/v1alpha1" "CherryNodePool" "" "" | toYaml }}
{{- end }}
{{- end }}

{{/* An object's metadata. Takes a list: the root, a suffix for the name, and the namespace or "". */}}
{{- define "cherry.metadata" -}}
{{- $root := first . -}}
name: {{ printf "%s%s" (include "cherry.fullname" $root) (index . 1) | quote }}
{{- with last . }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "cherry.labels" $root | nindent 2 }}
{{- end }}

{{/* A value as text, which is empty for null. Helm reads every number as a float, and would print a large one with an exponent. */}}
{{- define "cherry.text" -}}
{{ if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ toString . }}{{ end }}
{{- end }}

{{/* All flags, as YAML by name: the chart's own, with extraArgs over them. */}}
{{- define "cherry.flags" -}}
{{- $v := .Values -}}
{{- $extra := dict -}}
{{- range $key, $value := $v.extraArgs }}
  {{- $name := regexReplaceAll "^-+" $key "" }}
  {{- if not (regexMatch "^[A-Za-z0-9][A-Za-z0-9._-]*(=|$)" $name) }}{{ fail (printf "extraArgs: %q is not a flag's name" $key) }}{{ end }}
  {{- if and (contains "=" $name) (not (kindIs "invalid" $value)) }}{{ fail (printf "extraArgs: %s has two values" (first (splitList "=" $name))) }}{{ end }}
  {{- if regexMatch "^dry[-_]run(=|$)" $name }}{{ fail "extraArgs: set dryRun in place of dry-run, so that the rights and the pools follow it" }}{{ end }}
  {{- if and $v.expanderPriorities (regexMatch "^priority[-_]config[-_]map[-_]name(=|$)" $name) }}
    {{- fail "extraArgs: priority-config-map-name is for a table of your own, so leave out expanderPriorities" }}
  {{- end }}
  {{- if hasKey $extra $name }}{{ fail (printf "extraArgs gives %s twice" $name) }}{{ end }}
  {{- $_ := set $extra $name $value }}
{{- end }}
{{- $flags := dict "cluster-name" $v.clusterName "namespace" .Release.Namespace "node-group-auto-discovery" "cherryservers" -}}
{{- if $v.autoscalingGroups }}
  {{- if not (or $v.cloudConfig $v.cloudConfigSecret.name (hasKey $extra "cloud-config")) }}
    {{- fail "autoscalingGroups needs cloudConfig or cloudConfigSecret.name" }}
  {{- end }}
  {{- $nodes := list }}
  {{- range $v.autoscalingGroups }}
    {{- $nodes = append $nodes (printf "%d:%d:%s" (int .minSize) (int .maxSize) .name) }}
  {{- end }}
  {{- $_ := set $flags "nodes" $nodes }}
{{- end }}
{{- if or $v.cloudConfig $v.cloudConfigSecret.name }}{{ $_ := set $flags "cloud-config" "/etc/cherry/cloud-config" }}{{ end }}
{{- range $name, $value := dict "max-hourly-spend" $v.maxHourlySpend "max-monthly-spend" $v.maxMonthlySpend "headroom" $v.headroom "steering" $v.steering }}
  {{- if include "cherry.text" $value }}{{ $_ := set $flags $name $value }}{{ end }}
{{- end }}
{{- if $v.dryRun }}{{ $_ := set $flags "dry-run" true }}{{ end }}
{{- if include "cherry.dryRunPools" . }}{{ $_ := set $flags "dry-run-pools" "/etc/cherry/pools.yaml" }}{{ end }}
{{- if $v.expanderPriorities }}{{ $_ := set $flags "expander" "priority,least-waste" }}{{ end }}
{{- if and $v.expanderPriorities $v.dryRun }}{{ $_ := set $flags "priority-config-map-name" (include "cherry.priorityTable" .) }}{{ end }}
{{- if $v.provisioningRequests.enabled }}{{ $_ := set $flags "enable-provisioning-requests" true }}{{ end }}
{{- if $v.capacityQuotas.enabled }}{{ $_ := set $flags "capacity-quotas-enabled" true }}{{ end }}
{{- if $v.capacityBuffers.enabled }}
  {{- /* A dry run of pods would need the right to create pods anywhere, which is the right to read any Secret. */}}
  {{- $_ := merge $flags (dict "capacity-buffer-controller-enabled" true "capacity-buffer-pod-injection-enabled" true "capacity-buffer-pod-dry-run-enabled" "false") }}
{{- end }}
{{- range $name, $value := $extra }}{{ $_ := set $flags $name $value }}{{ end }}
{{- toYaml $flags }}
{{- end }}

{{/* The name of the priority expander's ConfigMap. A dry run has its own, which no live autoscaler follows. */}}
{{- define "cherry.priorityTable" -}}
{{ if .Values.dryRun }}{{ include "cherry.fullname" . }}-priorities{{ else }}cluster-autoscaler-priority-expander{{ end }}
{{- end }}

{{/* Annotations that keep Helm and Argo CD from deleting an object. */}}
{{- define "cherry.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}

{{/* A role's rules. A dry run keeps the verbs that read. Takes a list: the root and the name of the template that has the rules. */}}
{{- define "cherry.rules" -}}
{{- $rules := include (last .) (first .) -}}
{{- if (first .).Values.dryRun }}
  {{- range $rule := fromYamlArray $rules }}
    {{- $verbs := list }}
    {{- range $rule.verbs }}{{ if has . (list "get" "list" "watch") }}{{ $verbs = append $verbs . }}{{ end }}{{ end }}
    {{- if $verbs }}{{ list (set $rule "verbs" $verbs) | toYaml | nindent 2 }}{{ end }}
  {{- end }}
{{- else }}
  {{- $rules }}
{{- end }}
{{- end }}
