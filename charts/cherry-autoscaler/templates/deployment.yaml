{{- $v := .Values }}
{{- /* With no cluster to ask, Helm lists no kinds and assumes a version, which may be an older one. */}}
{{- if and (.Capabilities.APIVersions.Has "v1/Pod") (semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version) }}
  {{- fail (printf "Kubernetes 1.34 or later is needed, and the cluster has %s" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if eq (empty $v.cherry.existingSecret) (empty $v.cherry.apiKey) }}
  {{- fail "give either cherry.existingSecret or cherry.apiKey" }}
{{- end }}
{{- if and $v.cloudConfig $v.cloudConfigSecret.name }}
  {{- fail "give either cloudConfig or cloudConfigSecret.name" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cherry.metadata" (list . "" .Release.Namespace) | nindent 2 }}
spec:
  replicas: {{ $v.replicaCount }}
  selector:
    matchLabels:
      {{- include "cherry.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "cherry.ownLabels" . | fromYaml) (default dict $v.podLabels) (include "cherry.labels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        {{- $config := $v.cloudConfig }}
        {{- with $v.cloudConfigSecret.name }}
          {{- $config = dig "data" $v.cloudConfigSecret.key "" (lookup "v1" "Secret" $.Release.Namespace .) }}
        {{- end }}
        {{- merge (dict "checksum/config" (print $config (include "cherry.dryRunPools" .) | sha256sum)) (default dict $v.podAnnotations) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "cherry.serviceAccount" . | quote }}
      {{- with $v.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "securityContext" "nodeSelector" "tolerations" }}
      {{- with get $v $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with $v.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "cherry.selector" $ | fromYaml)) }}
        {{- range . }}
        - {{ ternary . (merge (deepCopy .) $ownPods) (hasKey . "labelSelector") | toJson }}
        {{- end }}
      {{- end }}
      affinity:
        {{- $affinity := default dict $v.affinity }}
        {{- with $affinity }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not (hasKey $affinity "nodeAffinity") }}
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: autoscaling.cherryservers.com/market
                    operator: DoesNotExist
                  {{- with $v.autoscalingGroups }}
                  - key: pool
                    operator: NotIn
                    values:
                      {{- range . }}
                      - {{ quote .name }}
                      {{- end }}
                  {{- end }}
        {{- end }}
      containers:
        - name: autoscaler
          image: {{ include "cherry.image" . | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            {{- range $name, $values := include "cherry.flags" . | fromYaml }}
            {{- range ternary $values (list $values) (kindIs "slice" $values) }}
            - {{ ternary (printf "--%s" $name) (printf "--%s=%s" $name (include "cherry.text" .)) (kindIs "invalid" .) | quote }}
            {{- end }}
            {{- end }}
          env:
            - name: CHERRY_PROJECT_ID
              value: {{ include "cherry.text" $v.cherry.projectID | quote }}
            - name: CHERRY_API_KEY_FILE
              value: /etc/cherry/api-key
            {{- with $v.cherry.apiURL }}
            - name: CHERRY_API_URL
              value: {{ quote . }}
            {{- end }}
            {{- if kindIs "map" $v.extraEnv }}
            {{- range $name, $value := $v.extraEnv }}
            - name: {{ quote $name }}
              value: {{ include "cherry.text" $value | quote }}
            {{- end }}
            {{- else if $v.extraEnv }}
            {{- toYaml $v.extraEnv | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8085
          startupProbe:
            httpGet: {path: /health-check, port: metrics}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /health-check, port: metrics}
            timeoutSeconds: 5
          {{- with $v.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $v.containerSecurityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - name: cherry
              mountPath: /etc/cherry
              readOnly: true
            {{- with $v.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cherry
          projected:
            sources:
              - secret:
                  name: {{ default (include "cherry.fullname" .) $v.cherry.existingSecret | quote }}
                  items:
                    - key: {{ ternary "api-key" $v.cherry.existingSecretKey (empty $v.cherry.existingSecret) | quote }}
                      path: api-key
              {{- if or $v.cloudConfig $v.cloudConfigSecret.name }}
              - secret:
                  name: {{ default (include "cherry.fullname" .) $v.cloudConfigSecret.name | quote }}
                  items:
                    - key: {{ ternary "cloud-config" $v.cloudConfigSecret.key (empty $v.cloudConfigSecret.name) | quote }}
                      path: cloud-config
              {{- end }}
              {{- if include "cherry.dryRunPools" . }}
              - secret:
                  name: {{ include "cherry.fullname" . | quote }}
                  items:
                    - key: pools.yaml
                      path: pools.yaml
              {{- end }}
        {{- with $v.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- with $v.podDisruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "cherry.metadata" (list $ "" $.Release.Namespace) | nindent 2 }}
spec:
  {{- /* The two limits exclude each other, and the default one cannot be unset by giving the other. */}}
  {{- toYaml (ternary (omit . "maxUnavailable") . (hasKey . "minAvailable")) | nindent 2 }}
  selector:
    matchLabels:
      {{- include "cherry.selector" $ | nindent 6 }}
{{- end }}
