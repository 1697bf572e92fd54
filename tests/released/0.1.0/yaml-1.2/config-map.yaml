# kubectl takes this ConfigMap, but could not parse its values.
apiVersion: v1
kind: ConfigMap
metadata:
  name: team-policies
  namespace: doorward
  labels: {doorward/policies: "true"}
data:
  settings.yaml: |
    --- {policies: {team-label: {exceptions: [{namespace: sho?, reason: It closes in spring}]}}}
  team-label.yaml: |
    %YAML 1.2
    --- !policy
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: team-label, labels:}
    spec:
      matchConstraints:
        resourceRules:
        - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    	# A tab stands before this comment.
      validations:
      - {expression: object.metadata.?labels.team.hasValue(), message: "see \/teams \ud83d\udc65"}
    ...
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: &team.label team-label}
    spec: {policyName: *team.label, validationActions: [Deny]}
