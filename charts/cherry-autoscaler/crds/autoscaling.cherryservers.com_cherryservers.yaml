---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: cherryservers.autoscaling.cherryservers.com
spec:
  group: autoscaling.cherryservers.com
  names:
    categories:
    - cherry
    kind: CherryServer
    listKind: CherryServerList
    plural: cherryservers
    shortNames:
    - csrv
    singular: cherryserver
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.pool
      name: Pool
      type: string
    - jsonPath: .status.plan
      name: Plan
      type: string
    - jsonPath: .status.region
      name: Region
      type: string
    - jsonPath: .status.market
      name: Market
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.hourlyPrice
      name: Price/h
      type: string
    - jsonPath: .status.paidUntil
      name: Paid-Until
      type: string
    - jsonPath: .status.created
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.id
      name: ID
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CherryServer mirrors a server or an open order. Edits of its
          status are undone, and deleting it deletes nothing else.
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
          status:
            description: What is known of the server.
            properties:
              addresses:
                description: Its IP addresses.
                items:
                  type: string
                type: array
              conditions:
                description: '`Ready`: its node can take pods. `Drifted`: it differs
                  from the pool''s settings.'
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
              created:
                description: When the server was ordered.
                format: date-time
                type: string
              drift:
                description: What differs from the pool's settings, such as `image`
                  or `kubelet`.
                items:
                  type: string
                type: array
              hostname:
                description: The server's host name.
                type: string
              hourlyPrice:
                description: The hourly price with its currency.
                type: string
              id:
                description: Cherry's id, once the order is accepted.
                type: integer
              idle:
                description: Set while its node is Ready and runs no workload. `reason`
                  then says why it stays.
                properties:
                  leavesAt:
                    description: When it is expected to go, if that is known.
                    format: date-time
                    type: string
                  reason:
                    description: Why it stays, in one word, such as `PaidHour`, `Minimum`
                      or `Headroom`.
                    type: string
                required:
                - reason
                type: object
              image:
                description: The slug of the image that it runs.
                type: string
              kept:
                description: Set while the server is kept though it is not seen to
                  do any work. `reason` then says how to let it go.
                properties:
                  dailyCost:
                    description: What it costs for each day that it stays, with the
                      currency.
                    type: string
                  reason:
                    description: Why, in one word, such as `LocalVolume`.
                    type: string
                  since:
                    description: Since when.
                    format: date-time
                    type: string
                required:
                - reason
                type: object
              market:
                description: '`on-demand` or `spot`.'
                type: string
              monthlyPrice:
                description: For a prepaid server, the price of a month with its currency.
                type: string
              node:
                description: The server's node.
                type: string
              order:
                description: The id of the order, if the autoscaler placed it.
                type: string
              paidUntil:
                description: The end of the hour already paid for.
                format: date-time
                type: string
              phase:
                description: Where the server stands in its life.
                type: string
              plan:
                description: The plan's slug.
                type: string
              pool:
                description: The pool that the server's tag names.
                type: string
              reason:
                description: Why it stands there, where that needs saying.
                type: string
              region:
                description: The region's slug.
                type: string
              replacement:
                description: Set while it is due to be replaced. `reason` then says
                  how far that has come.
                properties:
                  message:
                    description: The same for people, with what holds it up.
                    type: string
                  reason:
                    description: 'Why: `Drifted`, `Expired`, `Fallback` or `Requested`.'
                    type: string
                  stage:
                    description: How far it has come.
                    type: string
                required:
                - reason
                - stage
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
