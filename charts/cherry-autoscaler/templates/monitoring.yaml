apiVersion: v1
kind: Service
metadata:
  {{- include "cherry.metadata" (list . "" .Release.Namespace) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "cherry.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8085
      targetPort: metrics
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "cherry.metadata" (list $ "" (default $.Release.Namespace .namespace)) | fromYaml }}
  {{- merge (dict "labels" (deepCopy .selector) "annotations" .annotations) $metadata | toYaml | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $.Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "cherry.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- pick . "interval" "path" "relabelings" "metricRelabelings" | toYaml | nindent 6 }}
{{- end }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- $metadata := include "cherry.metadata" (list $ "" (default $.Release.Namespace .namespace)) | fromYaml }}
  {{- merge (dict "labels" (deepCopy .additionalLabels)) $metadata | toYaml | nindent 2 }}
spec:
  {{- $group := first ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- $_ := set $group "rules" (concat $group.rules (default list .rules)) }}
  {{- with .interval }}{{ $_ := set $group "interval" . }}{{ end }}
  groups:
    {{- toYaml (list $group) | nindent 4 }}
{{- end }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $metadata := include "cherry.metadata" (list $ "-dashboard" $.Release.Namespace) | fromYaml }}
  {{- merge (dict "labels" (deepCopy .labels)) $metadata | toYaml | nindent 2 }}
data:
  cherry-autoscaler.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
