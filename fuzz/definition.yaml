# The seed of the target `definitions`: a CRD with each part of a schema, and two versions of an object.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.a.test}
spec:
  group: a.test
  scope: Namespaced
  names: {kind: Thing, plural: things}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://a.test/convert", caBundle: Cg==}}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
    additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
    selectableFields: [{jsonPath: .spec.mode}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size]
            x-kubernetes-validations:
            - {rule: self.size >= oldSelf.size, messageExpression: "string(self.size)", fieldPath: .size}
            - {rule: "self.ports.all(p, p.name in self.tags) || self.at < timestamp('2030-01-01T00:00:00Z')"}
            - {rule: "self.?mode.optMap(m, m.size()).hasValue() || oldSelf.hasValue()", optionalOldSelf: true}
            - {rule: "self.tags.map(k, k + 'a').exists_one(k, k.matches('^x'))", fieldPath: ".tags['x']"}
            properties:
              size: {type: integer, format: int32, minimum: 1, maximum: 9, exclusiveMaximum: true, multipleOf: 1}
              mode: {type: string, enum: [a, b], default: a, nullable: true, pattern: "^[a-z]+$", maxLength: 3}
              at: {type: string, format: date-time}
              share: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
              tags: {type: object, maxProperties: 2, additionalProperties: {type: number, not: {enum: [0]}}}
              inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              hosts: {type: array, x-kubernetes-list-type: set, minItems: 1, items: {type: string, format: ipv4}}
              ports:
                type: array
                maxItems: 9
                default: [{name: x}]
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, oneOf: [{required: [name]}], properties: {name: {type: string, default: x}}}
---
apiVersion: a.test/v1
kind: Thing
metadata: {name: a}
spec: {size: 2, at: "2027-01-01T00:00:00Z", share: 5%, tags: {x: 1.5}, hosts: [10.0.0.1], ports: [{}, {name: b}]}
---
apiVersion: a.test/v1
kind: Thing
metadata: {name: a}
spec: {size: 1, mode: null, inner: {apiVersion: v1, kind: Pod, metadata: {name: a}}, ports: [], more: 1}
