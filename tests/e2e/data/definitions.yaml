# CRDs for `cluster/definitions` to change at random. The API server takes the first three as they are.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.harbour.example}
spec:
  group: harbour.example
  scope: Namespaced
  names: {kind: Boat, plural: boats, singular: boat, shortNames: [bt], categories: [harbour]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.crew, statusReplicasPath: .status.crew}
    additionalPrinterColumns: [{name: Crew, type: integer, jsonPath: .spec.crew}]
    selectableFields: [{jsonPath: .spec.hull}]
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-validations: [{rule: "self.metadata.name != 'wreck'"}]
        properties:
          metadata: {type: object, properties: {name: {type: string, maxLength: 20}}}
          spec:
            type: object
            default: {crew: 2}
            x-kubernetes-validations:
            - {rule: self.crew >= oldSelf.crew, fieldPath: .crew, reason: FieldValueForbidden}
            properties:
              crew: {type: integer, minimum: 1, default: 1}
              hull: {type: string, enum: [wood, steel], default: wood}
              berth: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], default: 7}
              flags: {type: array, x-kubernetes-list-type: set, default: [a], items: {type: string, pattern: "^[a-z]+$"}}
              sails:
                type: array
                maxItems: 9
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
                    area: {type: number, default: 1.5}
  - name: v1beta1
    served: false
    storage: false
    deprecated: true
    deprecationWarning: use v1
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: docks.harbour.k8s.io
  annotations: {api-approved.kubernetes.io: "https://harbour.example/approval"}
spec:
  group: harbour.k8s.io
  scope: Cluster
  names: {kind: Dock, plural: docks}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {namespace: default, name: docks, path: /convert}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        oneOf: [{required: [cargo]}, {properties: {depth: {minimum: 3}}}]
        properties:
          depth: {type: integer, format: int32, default: 4, not: {enum: [13]}}
          opened: {type: string, format: date, default: "2026-03-01"}
          fees:
            type: object
            maxProperties: 8
            default: {day: 1}
            x-kubernetes-validations:
            - {rule: "self.all(k, self[k] > 0)", fieldPath: "['day']", messageExpression: "'not ' + 'free'"}
            - {rule: "!oldSelf.hasValue() || size(self) > 0", optionalOldSelf: true}
            additionalProperties: {type: integer}
          cargo:
            type: object
            x-kubernetes-embedded-resource: true
            default: {apiVersion: v1, kind: Crate}
            properties:
              kind: {type: string, default: Crate}
              metadata:
                type: object
                properties:
                  name: {type: string, default: crate}
                  labels: {type: object, default: {a: b}, additionalProperties: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buoys.harbour.example}
spec:
  group: harbour.example
  scope: Cluster
  names: {kind: Buoy, plural: buoys}
  versions:
  - &shared
    name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .colour}]
    schema: {openAPIV3Schema: {type: object, properties: {colour: {type: string}}}}
  - {<<: *shared, name: v2, storage: false}
---
# Only an older release could have stored the others. An update may keep their faults.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rafts.old.kubernetes.io}
spec:
  group: old.kubernetes.io
  scope: Namespaced
  names: {kind: Raft, plural: rafts}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns: [{name: Logs, type: string, jsonPath: .logs}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          logs: {type: array, x-kubernetes-list-type: set, items: {type: object, default: {knots: 1}}}
          ropes:
            type: array
            x-kubernetes-list-type: map
            x-kubernetes-list-map-keys: [name]
            items: {type: object, properties: {name: {type: string}}}
          weights:
            type: array
            maxItems: 10
            items: {type: integer}
            x-kubernetes-validations: [{rule: "self.sort()[0] > 0"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nets.old.example}
spec:
  group: old.example
  scope: Namespaced
  names: {kind: Net, plural: nets, shortNames: [nt], categories: [harbour]}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          knots:
            type: array
            maxItems: 2000
            items: {type: integer}
            x-kubernetes-validations: [{rule: "self.all(a, self.exists_one(b, a == b))"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: wrecks.old.example}
spec:
  group: old.example
  scope: Namespaced
  names: {kind: Wreck, plural: wrecks}
  preserveUnknownFields: true
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {properties: {age: {minimum: 1}, cause: {type: text}}}}
  - {name: v2, served: true, storage: false}
