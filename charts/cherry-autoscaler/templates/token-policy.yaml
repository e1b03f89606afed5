{{- if and .Values.bootstrapTokens.enabled (not .Values.dryRun) }}
# RBAC cannot limit which Secrets are created or deleted. Without this policy, the right to make
# join tokens would be the right to delete any Secret in kube-system, or to make any service account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "cherry.metadata" (list . "-tokens" "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [secrets]
  matchConditions:
    - name: autoscaler
      expression: {{ printf "request.userInfo.username == %q" (printf "system:serviceaccount:%s:%s" .Release.Namespace (include "cherry.serviceAccount" .)) | quote }}
  variables:
    - name: secret
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: >-
        variables.secret.type == 'bootstrap.kubernetes.io/token' &&
        variables.secret.metadata.name.startsWith('bootstrap-token-') &&
        has(variables.secret.metadata.labels) &&
        'autoscaling.cherryservers.com/pool' in variables.secret.metadata.labels
      message: the autoscaler may write only its own bootstrap tokens
    - expression: >-
        request.operation == 'DELETE' || (has(object.data) && 'expiration' in object.data && 'auth-extra-groups' in object.data &&
        object.data['auth-extra-groups'] == '{{ b64enc "system:bootstrappers:kubeadm:default-node-token" }}')
      message: the autoscaler's tokens must expire, and may only let a node join
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "cherry.metadata" (list . "-tokens" "") | nindent 2 }}
spec:
  policyName: {{ printf "%s-tokens" (include "cherry.fullname" .) | quote }}
  validationActions: [Deny]
{{- end }}
