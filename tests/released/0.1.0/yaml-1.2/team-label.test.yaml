%YAML 1.2
---
policies: [config-map.yaml]
tests:
- name: a pod needs a team
  input:
    <<: &a.pod
    - {apiVersion: v1, kind: Pod}
    - spec:
        hostNetwork: no
        containers: [{name: web, image: "web:1", args: [:8080, http://web/?full=1]}]
    metadata: {name: web}
  expect: {verdict: denied, messages: ["see /teams 👥"]}
	
- name: a pod with a team passes
  input: {<<: *a.pod, metadata: {name: web, labels: {team: a}}}
  expect: {verdict: allowed}
- name: the shop is excepted
  input: {<<: *a.pod, metadata: {name: web, namespace: shop}}
  expect: {verdict: allowed}
