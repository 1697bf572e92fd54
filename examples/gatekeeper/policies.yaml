# Gatekeeper's documents, as Doorward runs them: a template in Rego, its constraint, and two mutators.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: uniquehost
spec:
  crd:
    spec:
      names:
        kind: UniqueHost
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package uniquehost

      violation[{"msg": msg}] {
        other := data.inventory.namespace[namespace][_].Ingress[name]
        [namespace, name] != [input.review.namespace, input.review.name]
        host := input.review.object.spec.rules[_].host
        other.spec.rules[_].host == host
        msg := sprintf("the Ingress %v/%v already has the host %v", [namespace, name, host])
      }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: UniqueHost
metadata:
  name: ingresses
spec:
  match:
    kinds:
    - apiGroups: [networking.k8s.io]
      kinds: [Ingress]
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: pull-policy
spec:
  applyTo:
  - {groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}
  location: "spec.containers[name: *].imagePullPolicy"
  parameters:
    assign:
      value: Always
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata:
  name: spot-nodes
spec:
  applyTo:
  - {groups: [""], versions: [v1], kinds: [Pod], operations: [CREATE]}
  location: spec.tolerations
  parameters:
    values:
      fromList:
      - {key: spot, operator: Exists}
