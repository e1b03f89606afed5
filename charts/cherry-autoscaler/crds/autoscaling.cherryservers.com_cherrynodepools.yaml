---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: cherrynodepools.autoscaling.cherryservers.com
spec:
  group: autoscaling.cherryservers.com
  names:
    categories:
    - cherry
    kind: CherryNodePool
    listKind: CherryNodePoolList
    plural: cherrynodepools
    shortNames:
    - cnp
    singular: cherrynodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.minSize
      name: Min
      type: integer
    - jsonPath: .status.maxSize
      name: Max
      type: integer
    - jsonPath: .status.ready
      name: Nodes
      type: integer
    - jsonPath: .status.deploying
      name: Deploying
      type: integer
    - jsonPath: .status.stale
      name: Stale
      type: integer
    - jsonPath: .status.hourlySpend
      name: Spend/h
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="CanBuy")].status
      name: Can-Buy
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CherryNodePool is a set of servers that grows and shrinks with
          the pods that need it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What to buy, and how much of it.
            properties:
              architecture:
                description: 'The CPU architecture of the servers. Default: `arm64`
                  for plans of type `arm-vds`, else `amd64`.'
                enum:
                - amd64
                - arm64
                type: string
              bootstrap:
                description: How a server joins the cluster.
                properties:
                  apiServerEndpoint:
                    description: 'Where servers reach the API server, as `host:port`.
                      For RKE2, give the port for joining, 9345. Default: the address
                      in `kube-public/cluster-info`.'
                    maxLength: 270
                    type: string
                  k3s:
                    description: Joins a server to a k3s cluster. `{}` is enough,
                      with `apiServerEndpoint`.
                    properties:
                      installerURL:
                        description: A copy of the install script to use in place
                          of `https://get.k3s.io` or `https://get.rke2.io`.
                        maxLength: 500
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no user, query
                            or white space
                          rule: self.matches('^https?://[A-Za-z0-9][A-Za-z0-9._~:/+-]*$')
                      kubeletExtraArgs:
                        additionalProperties:
                          type: string
                        description: 'Extra kubelet flags without their dashes, such
                          as `cloud-provider: external`.'
                        maxProperties: 50
                        type: object
                      postJoinCommands:
                        description: Bash commands to run after the join.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      preInstallCommands:
                        description: Bash commands to run before anything is installed.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      preJoinCommands:
                        description: Bash commands to run after the packages are installed
                          and before the join.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      proxy:
                        description: An HTTP proxy for the installation, your commands
                          and image pulls.
                        properties:
                          noProxy:
                            description: More hosts, domains and CIDRs to reach directly.
                              Loopback, private ranges, cluster names and the API
                              server always are.
                            items:
                              pattern: ^[A-Za-z0-9._:/*-]+$
                              type: string
                            maxItems: 100
                            type: array
                          url:
                            description: The proxy's address, such as `http://10.0.0.5:3128`.
                            maxLength: 500
                            type: string
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: url must be like http://host:3128; percent-encode
                            a user and password
                          rule: self.url.matches('^https?://([A-Za-z0-9._~%:-]+@)?[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?/?$')
                    type: object
                  kubeadm:
                    description: Joins an Ubuntu or Debian server to a kubeadm cluster.
                      `{}` is enough.
                    properties:
                      dockerMirror:
                        description: A mirror to use in place of `https://download.docker.com`,
                          which has containerd.
                        maxLength: 500
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no user, query
                            or white space
                          rule: self.matches('^https?://[A-Za-z0-9][A-Za-z0-9._~:/+-]*$')
                      kubeletExtraArgs:
                        additionalProperties:
                          type: string
                        description: 'Extra kubelet flags without their dashes, such
                          as `cloud-provider: external`.'
                        maxProperties: 50
                        type: object
                      kubernetesMirror:
                        description: A mirror to use in place of `https://pkgs.k8s.io`.
                        maxLength: 500
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no user, query
                            or white space
                          rule: self.matches('^https?://[A-Za-z0-9][A-Za-z0-9._~:/+-]*$')
                      postJoinCommands:
                        description: Bash commands to run after the join.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      preInstallCommands:
                        description: Bash commands to run before anything is installed.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      preJoinCommands:
                        description: Bash commands to run after the packages are installed
                          and before the join.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      proxy:
                        description: An HTTP proxy for the installation, your commands
                          and image pulls.
                        properties:
                          noProxy:
                            description: More hosts, domains and CIDRs to reach directly.
                              Loopback, private ranges, cluster names and the API
                              server always are.
                            items:
                              pattern: ^[A-Za-z0-9._:/*-]+$
                              type: string
                            maxItems: 100
                            type: array
                          url:
                            description: The proxy's address, such as `http://10.0.0.5:3128`.
                            maxLength: 500
                            type: string
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: url must be like http://host:3128; percent-encode
                            a user and password
                          rule: self.url.matches('^https?://([A-Za-z0-9._~%:-]+@)?[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?/?$')
                    type: object
                  nodeIP:
                    description: 'Which of its addresses a node gives the cluster:
                      `public` or `private`. Default: the kind that the cluster''s
                      other nodes use.'
                    enum:
                    - public
                    - private
                    type: string
                  rke2:
                    description: Joins a server to an RKE2 cluster. It has the same
                      fields as `k3s`.
                    properties:
                      installerURL:
                        description: A copy of the install script to use in place
                          of `https://get.k3s.io` or `https://get.rke2.io`.
                        maxLength: 500
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no user, query
                            or white space
                          rule: self.matches('^https?://[A-Za-z0-9][A-Za-z0-9._~:/+-]*$')
                      kubeletExtraArgs:
                        additionalProperties:
                          type: string
                        description: 'Extra kubelet flags without their dashes, such
                          as `cloud-provider: external`.'
                        maxProperties: 50
                        type: object
                      postJoinCommands:
                        description: Bash commands to run after the join.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      preInstallCommands:
                        description: Bash commands to run before anything is installed.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      preJoinCommands:
                        description: Bash commands to run after the packages are installed
                          and before the join.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      proxy:
                        description: An HTTP proxy for the installation, your commands
                          and image pulls.
                        properties:
                          noProxy:
                            description: More hosts, domains and CIDRs to reach directly.
                              Loopback, private ranges, cluster names and the API
                              server always are.
                            items:
                              pattern: ^[A-Za-z0-9._:/*-]+$
                              type: string
                            maxItems: 100
                            type: array
                          url:
                            description: The proxy's address, such as `http://10.0.0.5:3128`.
                            maxLength: 500
                            type: string
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - message: url must be like http://host:3128; percent-encode
                            a user and password
                          rule: self.url.matches('^https?://([A-Za-z0-9._~%:-]+@)?[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?/?$')
                    type: object
                  userData:
                    description: A Go template for the user data, in plain text.
                    maxLength: 262144
                    minLength: 1
                    type: string
                  userDataSecretRef:
                    description: A Secret in the autoscaler's namespace that holds
                      such a template.
                    properties:
                      key:
                        description: 'The key. Default: `userData`.'
                        type: string
                      name:
                        description: The Secret's name.
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give exactly one of kubeadm, k3s, rke2, userData and userDataSecretRef
                  rule: '[has(self.kubeadm), has(self.k3s), has(self.rke2), has(self.userData),
                    has(self.userDataSecretRef)].exists_one(x, x)'
                - message: k3s and rke2 need apiServerEndpoint, because those clusters
                    do not publish their address
                  rule: '!(has(self.k3s) || has(self.rke2)) || (has(self.apiServerEndpoint)
                    && size(self.apiServerEndpoint) > 0)'
              deleteLocalVolumes:
                description: Lets a server go though it holds a PersistentVolume that
                  only its node can reach. That volume's data is then lost.
                type: boolean
              disruption:
                description: 'When servers that are in use are replaced. Default:
                  only on request.'
                properties:
                  budgets:
                    description: 'Limits on how many servers are replaced at once.
                      The tightest active one holds. While none is active: 10%, rounded
                      up. A full pool also replaces silent servers within it.'
                    items:
                      description: Budget limits how many of a pool's servers are
                        being replaced at once.
                      properties:
                        duration:
                          description: How long it then stays active, such as `10h`.
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 10h or 1h30m; write
                              days as hours
                            rule: self.matches('^([0-9]+([.][0-9]+)?[hms])+$')
                        nodes:
                          anyOf:
                          - type: integer
                          - type: string
                          description: A number of servers, or a share of the pool
                            such as `"10%"`, which is rounded up. `0` allows none.
                          x-kubernetes-int-or-string: true
                        schedule:
                          description: 'When the budget becomes active, in cron format.
                            Default: always active.'
                          maxLength: 200
                          minLength: 1
                          type: string
                        timeZone:
                          description: 'The schedule''s time zone, such as `Europe/Vilnius`.
                            Default: `UTC`.'
                          maxLength: 64
                          type: string
                      required:
                      - nodes
                      type: object
                      x-kubernetes-validations:
                      - message: give both schedule and duration, or neither
                        rule: has(self.schedule) == has(self.duration)
                      - message: timeZone needs a schedule
                        rule: has(self.schedule) || !has(self.timeZone)
                    maxItems: 50
                    type: array
                  expireAfter:
                    description: 'The age at which a server is replaced, such as `720h`.
                      At least `1h`. Default: never.'
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 10h or 1h30m; write days
                        as hours
                      rule: self.matches('^([0-9]+([.][0-9]+)?[hms])+$')
                  reboot:
                    description: Reboots a silent server once through the API before
                      it is given up.
                    type: boolean
                  replaceOn:
                    description: 'Reasons to replace a server: `Drifted`, when it
                      differs from the pool''s settings, and `Fallback`, when a preferred
                      plan, region or market is in stock again. Default: none.'
                    items:
                      description: ReplaceReason is a reason that a pool can opt in
                        to.
                      enum:
                      - Drifted
                      - Fallback
                      type: string
                    maxItems: 2
                    type: array
                type: object
              gpu:
                description: The GPUs of each server. The catalogue does not list
                  them, so this needs `plans`.
                properties:
                  count:
                    description: GPUs in each server.
                    format: int64
                    minimum: 1
                    type: integer
                  model:
                    description: 'The value of the node label `cherryservers.com/gpu`.
                      Default: `true`.'
                    type: string
                  resource:
                    description: 'The resource that the device plugin advertises.
                      Default: `nvidia.com/gpu`.'
                    type: string
                required:
                - count
                type: object
              headroom:
                description: 'How much free room to have ready: `None`, `Balanced`,
                  `Fast` or `Instant`. Default: `--headroom`.'
                enum:
                - None
                - Balanced
                - Fast
                - Instant
                type: string
              hostnamePattern:
                description: 'A Go template over `ClusterName`, `NodeGroup` and `RandString8`.
                  Default: `k8s-{{.ClusterName}}-{{.NodeGroup}}-{{.RandString8}}`.'
                maxLength: 253
                type: string
              image:
                description: 'The image slug. Default: `ubuntu_24_04_64bit`.'
                maxLength: 100
                type: string
              labels:
                additionalProperties:
                  type: string
                description: Labels for each new node.
                maxProperties: 100
                type: object
              markets:
                description: 'Markets in order of preference: `spot`, `on-demand`
                  or both. Default: `on-demand`.'
                items:
                  description: Market is a way to rent a server by the hour.
                  enum:
                  - on-demand
                  - spot
                  type: string
                maxItems: 2
                type: array
              maxHourlySpend:
                description: Caps the pool's hourly cost, orders included, such as
                  `"5.00"`.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: must be a quoted amount with no currency, such as "5.00"
                  rule: self.matches('^[0-9]+([.][0-9]+)?$')
              maxSize:
                description: The most servers to have, across all plans, regions and
                  markets.
                format: int32
                maximum: 10000
                minimum: 0
                type: integer
              minSize:
                description: The fewest servers to keep. They are bought even when
                  no pod waits.
                format: int32
                maximum: 10000
                minimum: 0
                type: integer
              osPartitionSize:
                description: The size of the OS partition in GB. Setting it can double
                  the time to deploy.
                minimum: 0
                type: integer
              paidHourHold:
                description: 'Whether an unneeded server stays until the end of the
                  hour already paid for. Default: `--paid-hour-hold`.'
                type: boolean
              paused:
                description: Stops buying and scaling down. Servers on order are still
                  followed to their end.
                type: boolean
              plans:
                description: Plan slugs in order of preference.
                items:
                  maxLength: 100
                  minLength: 1
                  type: string
                maxItems: 32
                minItems: 1
                type: array
              regions:
                description: Region slugs in order of preference.
                items:
                  maxLength: 100
                  minLength: 1
                  type: string
                maxItems: 16
                minItems: 1
                type: array
              requirements:
                description: Selects plans from the live catalogue in place of `plans`.
                  The cheapest for the waiting pods is bought.
                properties:
                  architecture:
                    description: 'The CPU architecture. Default: `amd64`.'
                    enum:
                    - amd64
                    - arm64
                    type: string
                  excludePlans:
                    description: Slugs of plans never to buy.
                    items:
                      maxLength: 100
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  maxCPU:
                    description: The most CPUs.
                    format: int64
                    minimum: 0
                    type: integer
                  maxHourlyPrice:
                    description: The highest hourly price of one server.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a quoted amount with no currency, such as "5.00"
                      rule: self.matches('^[0-9]+([.][0-9]+)?$')
                  maxMemory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: The most memory.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity such as 256Gi
                      rule: type(self) == int || isQuantity(self)
                  minCPU:
                    description: The fewest CPUs.
                    format: int64
                    minimum: 0
                    type: integer
                  minMemory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: The least memory. A plan sold as 32 GB meets both
                      `32G` and `32Gi`.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity such as 32Gi
                      rule: type(self) == int || isQuantity(self)
                  types:
                    description: 'Plan types, such as `baremetal` or `vps`. Default:
                      all.'
                    items:
                      type: string
                    maxItems: 16
                    type: array
                type: object
              reserved:
                description: What the kubelet keeps back from pods.
                properties:
                  cpu:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'Default: `100m`.'
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity such as 500m
                      rule: type(self) == int || isQuantity(self)
                  ephemeralStorage:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'Default: `1Gi`.'
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity such as 10Gi
                      rule: type(self) == int || isQuantity(self)
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'Default: `256Mi`.'
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity such as 1Gi
                      rule: type(self) == int || isQuantity(self)
                type: object
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: What each node has that the catalogue cannot say, such
                  as `hugepages-2Mi` or a device. Real nodes correct it.
                maxProperties: 50
                type: object
              schedules:
                description: Raises the minimum for a time. The highest active one
                  holds.
                items:
                  description: Schedule raises a pool's minimum for a time.
                  properties:
                    duration:
                      description: How long the minimum then holds, such as `10h`.
                      maxLength: 20
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 10h or 1h30m; write days
                          as hours
                        rule: self.matches('^([0-9]+([.][0-9]+)?[hms])+$')
                    minSize:
                      description: The fewest servers to have in that time.
                      format: int32
                      maximum: 10000
                      minimum: 0
                      type: integer
                    schedule:
                      description: When the servers must be Ready, in cron format,
                        such as `0 9 * * mon-fri`. They are ordered ahead of that.
                      maxLength: 200
                      minLength: 1
                      type: string
                    timeZone:
                      description: 'The schedule''s time zone, such as `Europe/Vilnius`.
                        Default: `UTC`.'
                      maxLength: 64
                      type: string
                  required:
                  - duration
                  - minSize
                  - schedule
                  type: object
                maxItems: 50
                type: array
              spreadRegions:
                description: Spreads the servers of `minSize` evenly over the regions,
                  and keeps them so in a scale-down.
                type: boolean
              sshKeyIDs:
                description: Ids of SSH keys to install.
                items:
                  minimum: 1
                  type: integer
                maxItems: 100
                type: array
              startupTaints:
                description: Taints that a new node registers with and an agent lifts.
                  Pods need not tolerate them. Common ones are known already.
                items:
                  description: Taint is a node taint.
                  properties:
                    effect:
                      description: '`NoSchedule`, `PreferNoSchedule` or `NoExecute`.'
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: The taint's key.
                      type: string
                    value:
                      description: The taint's value.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 50
                type: array
              steering:
                description: 'How firmly new pods are sent to servers in use: `None`,
                  `Mild` or `Strong`. Default: `--steering`.'
                enum:
                - None
                - Mild
                - Strong
                type: string
              tags:
                additionalProperties:
                  type: string
                description: Extra tags for each server.
                maxProperties: 20
                type: object
                x-kubernetes-validations:
                - message: the tags k8s-cluster, k8s-nodepool and k8s-order are set
                    by the autoscaler
                  rule: '!(''k8s-cluster'' in self) && !(''k8s-nodepool'' in self)
                    && !(''k8s-order'' in self)'
              taints:
                description: Taints for each new node.
                items:
                  description: Taint is a node taint.
                  properties:
                    effect:
                      description: '`NoSchedule`, `PreferNoSchedule` or `NoExecute`.'
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: The taint's key.
                      type: string
                    value:
                      description: The taint's value.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 50
                type: array
            required:
            - bootstrap
            - maxSize
            - regions
            type: object
            x-kubernetes-validations:
            - message: maxSize must be at least minSize
              rule: '!has(self.minSize) || self.minSize <= self.maxSize'
            - message: maxSize must be at least the minSize of each schedule
              rule: '!has(self.schedules) || self.schedules.all(s, s.minSize <= self.maxSize)'
            - message: gpu needs plans in place of requirements
              rule: '!has(self.gpu) || !has(self.requirements)'
            - message: give either plans or requirements
              rule: has(self.plans) != has(self.requirements)
          status:
            description: What the pool has now.
            properties:
              accepted:
                description: The last good settings without their bootstrap, as JSON.
                  They outlast a restart during a bad edit.
                type: string
              conditions:
                description: '`Ready`: the spec is accepted. `CanBuy`: nothing stops
                  the next purchase. `Healthy`: no server needs a person.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deploying:
                description: 'Servers on their way: ordered, installing or joining.'
                type: integer
              differences:
                description: Where real nodes contradict the spec. Purchases go by
                  the nodes.
                items:
                  type: string
                type: array
              headroom:
                description: The free room that the pool wants and has.
                properties:
                  forecast:
                    description: The demand that the daily pattern predicts for the
                      next 40 minutes, while the pool follows one.
                    type: string
                  held:
                    description: The free room that it has, with servers on order.
                    type: string
                  level:
                    description: The level in force.
                    type: string
                  resource:
                    description: The resource that pods use the largest share of.
                    type: string
                  wanted:
                    description: The free room that the pool wants to have.
                    type: string
                required:
                - held
                - level
                - wanted
                type: object
              hourlySpend:
                description: The hourly cost with its currency, orders included.
                type: string
              lastFailure:
                description: Why the last server failed to join, until another one
                  joins.
                type: string
              maxSize:
                description: The maximum in force, after annotations.
                type: integer
              message:
                description: The messages of all conditions that are false, the most
                  pressing first.
                type: string
              minSize:
                description: The minimum in force, after annotations and schedules.
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              ready:
                description: Servers whose node is Ready.
                type: integer
              reason:
                description: The reason of the most pressing condition that is false,
                  or else `Ready`.
                type: string
              rollout:
                description: Set while servers are due to be replaced.
                properties:
                  blocked:
                    description: Remaining servers that something holds up, such as
                      a pod or a stock-out.
                    type: integer
                  budget:
                    description: The most that may be replaced at once now.
                    type: integer
                  inProgress:
                    description: Servers that are being replaced now.
                    type: integer
                  remaining:
                    description: Servers that have yet to go, those in progress and
                      those that are blocked included.
                    type: integer
                  skipped:
                    description: Servers that will not be replaced, such as those
                      with local volumes. They are not among the remaining.
                    type: integer
                  stopped:
                    description: Why the roll-out has stopped until a person acts.
                    type: string
                required:
                - budget
                - inProgress
                - remaining
                type: object
              servers:
                description: Servers and open orders.
                type: integer
              stale:
                description: Servers that have drifted or are older than `expireAfter`.
                type: integer
              steering:
                description: How new pods are steered now. Where that differs from
                  the setting, it says why.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a pool's name becomes a label value, so it has at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
