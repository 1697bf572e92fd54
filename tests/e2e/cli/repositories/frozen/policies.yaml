apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: containers}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
  - name: unlimited
    expression: object.spec.containers.filter(c, !has(c.resources.limits)).map(c, c.name)
  validations:
  - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
    message: pin the image
  - expression: size(variables.unlimited) == 0
    messageExpression: "'set limits for ' + variables.unlimited.join(', ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: containers}
spec:
  policyName: containers
  validationActions: [Deny]
