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
        description: 'CherryServer mirrors a server or an open order. It is read-only:
          edits are undone, and deleting it deletes nothing else.'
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
              created:
                description: When the server was ordered.
                format: date-time
                type: string
              hostname:
                description: The server's host name.
                type: string
              hourlyPrice:
                description: The hourly price with its currency.
                type: string
              id:
                description: Cherry's id, once the order is accepted.
                type: integer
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
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
