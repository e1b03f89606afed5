---
# Source: cherry-autoscaler/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "cherry-autoscaler"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "cherry-autoscaler"
      app.kubernetes.io/instance: "cherry-autoscaler"

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "cherry-autoscaler"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
automountServiceAccountToken: true

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "cherry-autoscaler"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
rules:
  # What the scheduler's simulation reads.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices, deviceclasses]
    verbs: [list, watch]
  # Labelling, draining and removing nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, update, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [autoscaling.cherryservers.com]
    resources: [cherrynodepools]
    verbs: [list, watch, patch]
  - apiGroups: [autoscaling.cherryservers.com]
    resources: [cherrynodepools/status]
    verbs: [update]
  - apiGroups: [autoscaling.cherryservers.com]
    resources: [cherryservers]
    verbs: [list, watch, create, update, delete]

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "cherry-autoscaler"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "cherry-autoscaler"
subjects:
  - kind: ServiceAccount
    name: "cherry-autoscaler"
    namespace: "kube-system"

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "cherry-autoscaler"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["cherry-autoscaler-orders", "cherry-autoscaler-orders-history"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["cluster-autoscaler-status"]
    verbs: [get, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["cluster-autoscaler"]
    verbs: [get, update]

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "cherry-autoscaler-cluster-info"
  namespace: "kube-public"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, kube-root-ca.crt]
    verbs: [get]

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "cherry-autoscaler-tokens"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "cherry-autoscaler"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "cherry-autoscaler"
subjects:
  - kind: ServiceAccount
    name: "cherry-autoscaler"
    namespace: "kube-system"

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "cherry-autoscaler-cluster-info"
  namespace: "kube-public"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "cherry-autoscaler-cluster-info"
subjects:
  - kind: ServiceAccount
    name: "cherry-autoscaler"
    namespace: "kube-system"

---
# Source: cherry-autoscaler/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "cherry-autoscaler-tokens"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "cherry-autoscaler-tokens"
subjects:
  - kind: ServiceAccount
    name: "cherry-autoscaler"
    namespace: "kube-system"

---
# Source: cherry-autoscaler/templates/monitoring.yaml
apiVersion: v1
kind: Service
metadata:
  name: "cherry-autoscaler"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
  ports:
    - name: metrics
      port: 8085
      targetPort: metrics

---
# Source: cherry-autoscaler/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "cherry-autoscaler"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "cherry-autoscaler"
      app.kubernetes.io/instance: "cherry-autoscaler"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: cherry-autoscaler
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: cherry-autoscaler
        app.kubernetes.io/version: 0.3.0
      annotations:
        checksum/config: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
    spec:
      serviceAccountName: "cherry-autoscaler"
      priorityClassName: "system-cluster-critical"
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: autoscaling.cherryservers.com/market
                    operator: DoesNotExist
      containers:
        - name: autoscaler
          image: "cherry-autoscaler:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--cluster-name=prod"
            - "--namespace=kube-system"
            - "--node-group-auto-discovery=cherryservers"
          env:
            - name: CHERRY_PROJECT_ID
              value: "123456"
            - name: CHERRY_API_KEY_FILE
              value: /etc/cherry/api-key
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
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: cherry
              mountPath: /etc/cherry
              readOnly: true
      volumes:
        - name: cherry
          projected:
            sources:
              - secret:
                  name: "cherry-api"
                  items:
                    - key: "api-key"
                      path: api-key

---
# Source: cherry-autoscaler/templates/pools.yaml
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: "workers"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
  annotations:
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"
    "helm.sh/resource-policy": "keep"
spec:
  bootstrap:
    kubeadm: {}
  maxSize: 10
  plans:
  - amd-ryzen-9950x
  regions:
  - LT-Siauliai
  - NL-Amsterdam

---
# Source: cherry-autoscaler/templates/token-policy.yaml
# RBAC cannot limit which Secrets are created or deleted. Without this policy, the right to make
# join tokens would be the right to delete any Secret in kube-system, or to make any service account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "cherry-autoscaler-tokens"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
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
      expression: "request.userInfo.username == \"system:serviceaccount:kube-system:cherry-autoscaler\""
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
        object.data['auth-extra-groups'] == 'c3lzdGVtOmJvb3RzdHJhcHBlcnM6a3ViZWFkbTpkZWZhdWx0LW5vZGUtdG9rZW4=')
      message: the autoscaler's tokens must expire, and may only let a node join

---
# Source: cherry-autoscaler/templates/token-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "cherry-autoscaler-tokens"
  labels:
    app.kubernetes.io/name: "cherry-autoscaler"
    app.kubernetes.io/instance: "cherry-autoscaler"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/managed-by: Helm
spec:
  policyName: "cherry-autoscaler-tokens"
  validationActions: [Deny]
