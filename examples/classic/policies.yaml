apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pods
  annotations:
    policies.kyverno.io/title: Pods are confined, and say whose they are
spec:
  validationFailureAction: Enforce
  rules:
  - name: default-team
    match: &pods
      any:
      - resources: {kinds: [Pod]}
    mutate:
      patchStrategicMerge:
        metadata:
          labels:
            +(team): "{{ request.namespace }}"
  - name: restricted
    match: *pods
    validate:
      podSecurity: {level: restricted, version: latest}
  - name: pinned-images
    match: *pods
    validate:
      message: pin a version of {{ element.image }}
      foreach:
      - list: request.object.spec.[containers, initContainers][]
        pattern:
          image: "*:* & !*:latest"
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: node-agents, namespace: platform}
spec:
  exceptions:
  - policyName: pods
    ruleNames: [restricted, autogen-restricted]
  match:
    any:
    - resources: {names: [agent*]}
