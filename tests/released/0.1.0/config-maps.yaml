apiVersion: v1
data:
  settings.yaml: |
    policies:
      team-label:
        # Move this to warn, and then to enforce.
        mode: audit
        exceptions:
        - {namespace: shop, workload: Deployment/legacy, reason: It is switched off in spring}
  team-label.yaml: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: team-label
      annotations:
        kubernetes.io/description: Every pod names the team that owns it
    spec:
      matchConstraints:
        resourceRules:
        - apiGroups: [""]
          apiVersions: [v1]
          operations: [CREATE]
          resources: [pods]
      validations:
      - expression: object.metadata.?labels.team.hasValue()
        message: add the label team
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: team-label
    spec:
      policyName: team-label
      validationActions: [Deny]
kind: ConfigMap
metadata:
  labels:
    doorward/policies: "true"
  name: team-policies
  namespace: doorward
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: leftovers
  namespace: doorward
  labels: {doorward/policies: "true"}
data:
  README.md: Policies that are yet to come.
  empty.yaml: ""
  draft.yaml: "# Nothing yet.\n"
  settings.yaml: |
    policies:
      not-loaded-yet: {mode: warn}
