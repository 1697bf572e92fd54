# Each case is one rule, on a Pod with this `spec` unless `match` and `object` say otherwise.
# `result` is that of the rule's twin if that has one. `patched` is the `spec` after a mutation.

a wildcard sees a fraction in scientific notation:
  validate: {pattern: {spec: {share: "*E-01"}}}
  spec: {share: 0.5}
  result: pass

a member that is no amount is not outside a range:
  validate: {deny: {conditions: {all: [{key: [word], operator: AnyNotIn, value: 1-3}]}}}
  result: pass

a member beyond a range is outside it:
  validate: {deny: {conditions: {all: [{key: [2, 4], operator: AnyNotIn, value: 1-3}]}}}
  result: fail

the end of a list cannot be removed:
  mutate: {patchesJson6902: '[{"op": "remove", "path": "/spec/tolerations/-"}]'}
  spec: {tolerations: [{key: a}]}
  result: error

an addition outranks the plain key:
  mutate: {patchStrategicMerge: {spec: {+(hostname): added, hostname: plain}}}
  spec: {}
  result: pass
  patched: {hostname: added}

a port without a protocol does not patch one that has it:
  mutate: {patchStrategicMerge: {spec: {containers: [{name: a, ports: [{containerPort: 80, name: web}]}]}}}
  spec: {containers: [{name: a, ports: [{containerPort: 80, protocol: TCP}]}]}
  result: skip

a patched port keeps its place:
  mutate: {patchStrategicMerge: {spec: {containers: [{name: a, ports: [{containerPort: 80, name: web}]}]}}}
  spec: {containers: [{name: a, ports: [{containerPort: 53}, {containerPort: 80}]}]}
  result: pass
  patched: {containers: [{name: a, ports: [{containerPort: 53}, {containerPort: 80, name: web}]}]}

a twin does not judge the rule's other kinds:
  match: {any: [{resources: {kinds: [Pod]}}, {resources: {kinds: [Service]}}]}
  validate: {pattern: {metadata: {name: "?*"}}}
  object: {kind: Service}
  result: pass

a test without a user has no service account:
  validate: {deny: {conditions: {all: [{key: "{{ serviceAccountName }}", operator: Equals, value: a}]}}}
  result: error

the privileged level has every check:
  validate: {podSecurity: {level: privileged, version: latest}}
  spec: {containers: [{name: a, image: web}]}
  result: fail

an old version has the later restricted checks:
  validate: {podSecurity: {level: restricted, version: v1.22}}
  spec:
    securityContext: {runAsNonRoot: true, runAsUser: 0, seccompProfile: {type: RuntimeDefault}}
    containers: [{name: a, image: web, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
  result: fail

an old version has the check of a probe's host:
  validate: {podSecurity: {level: baseline, version: v1.24}}
  spec: {containers: [{name: a, image: web, livenessProbe: {tcpSocket: {host: other, port: 80}}}]}
  result: fail

the restricted level holds a Windows pod to the baseline:
  validate: {podSecurity: {level: restricted, version: latest}}
  spec:
    os: {name: windows}
    securityContext: {runAsNonRoot: true, seccompProfile: {type: Unconfined}}
    containers: [{name: a, image: web}]
  result: fail

a variable without quotes has a type in a JSON patch:
  mutate:
    patchesJson6902: |
      - op: add
        path: /spec/{{ request.object.spec.key }}
        value:
          number: {{ request.object.spec.digits }}
          text: "{{ request.object.spec.digits }}"
          joined: {{ request.object.spec.digits }}Mi
          list: {{ request.object.spec.list }}
          spelt: {{ to_string(request.object.spec.list) }}
          {{ request.object.spec.key }}: '{{ request.object.spec.list }}'
  spec: {key: own, digits: "7", list: [a]}
  result: pass
  patched:
    key: own
    digits: "7"
    list: [a]
    own: {number: 7, text: "7", joined: 7Mi, list: [a], spelt: [a], own: '["a"]'}

a variable may be escaped for its quotes in a JSON patch:
  mutate:
    patchesJson6902: '[{"op": "add", "path": "/spec/a", "value": "{{ request.object.spec.a }}"}, {"op": "add", "path": "/spec/b", "value":{{ request.object.spec.b }}}]'
  spec: {a: 'say \"so\"', b: {c: 1}}
  result: pass
  patched: {a: 'say "so"', b: {c: 1}}

a variable may be the whole JSON patch of a foreach:
  mutate:
    foreach:
      - list: request.object.spec.remove
        patchesJson6902: "{{ to_string([{op: 'remove', path: element} ]) }}"
  spec: {remove: [/spec/a, /spec/remove], a: a, kept: a}
  result: pass
  patched: {kept: a}

a block of text that ends a JSON patch gets no line break:
  mutate: {patchesJson6902: "- op: add\n  path: /spec/text\n  value: |\n    one\n    two"}
  spec: {}
  result: pass
  patched: {text: "one\ntwo"}

a twin keeps a filter whose wildcard names a controller:
  match: {any: [{resources: {kinds: [Pod], namespaces: [other]}}, {resources: {kinds: ["*Job"]}}]}
  validate: {pattern: {spec: {hostname: a}}}
  object: {apiVersion: batch/v1, kind: Job}
  spec: {hostname: a, template: {spec: {hostname: b}}}
  result: fail

a whole number does not match a text with a fraction:
  validate: {pattern: {spec: {version: 1}}}
  spec: {version: "1.0"}
  result: fail

a whole number of an anyPattern matches a text with a fraction:
  validate: {anyPattern: [{spec: {version: 1}}]}
  spec: {version: "1.0"}
  result: pass

an exclusion without images lifts one container:
  validate: &no-seccomp {podSecurity: {level: restricted, version: latest, exclude: [{controlName: Seccomp}]}}
  spec:
    containers:
    - {name: a, image: a, securityContext: &hardened {allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: {drop: [ALL]}}}
  result: pass

an exclusion without images lifts no second container:
  validate: *no-seccomp
  spec: {containers: [{name: a, image: a, securityContext: *hardened}, {name: b, image: b, securityContext: *hardened}]}
  result: fail

an exclusion without images does not lift a container's own profile:
  validate: {podSecurity: {level: baseline, version: latest, exclude: [{controlName: Seccomp}]}}
  spec: {containers: [{name: a, image: a, securityContext: {seccompProfile: {type: Unconfined}}}]}
  result: fail

a twin keeps the group of a filter:
  match: {any: [{resources: {kinds: [Pod], namespaces: [other]}}, {resources: {kinds: ["apps/*/*"]}}]}
  validate: {deny: {}}
  object: {apiVersion: batch/v1, kind: Job}
  result: none

a whole number beside a variable does not match a text with a fraction:
  validate: {pattern: {spec: {"{{ request.object.spec.key }}": [{version: 1, kind: "{{ request.object.kind }}"}]}}}
  spec: {key: own, own: [{version: "1.0", kind: Pod}]}
  result: fail

a whole number from a variable matches a text with a fraction:
  validate: {pattern: {spec: {version: "{{ length(request.object.metadata.name) }}", count: 1}}}
  spec: {version: "1.0", count: 1}
  result: pass

lifting a pod's runAsNonRoot does not lift a container that lacks it:
  validate:
    podSecurity:
      level: restricted
      version: latest
      exclude: [{controlName: Running as Non-root, restrictedField: spec.securityContext.runAsNonRoot, values: ["false"]}]
  spec:
    securityContext: &as-root {runAsNonRoot: false, seccompProfile: {type: RuntimeDefault}}
    containers: [{name: a, image: a, securityContext: &dropped {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
  result: fail

an exclusion without images lifts a pod's runAsNonRoot and one container:
  validate: &any-user {podSecurity: {level: restricted, version: latest, exclude: [{controlName: Running as Non-root}]}}
  spec: {securityContext: *as-root, containers: [{name: a, image: a, securityContext: *dropped}]}
  result: pass

an exclusion without images lifts a pod's runAsNonRoot and no second container:
  validate: *any-user
  spec: {securityContext: *as-root, containers: [{name: a, image: a, securityContext: *dropped}, {name: b, image: b, securityContext: *dropped}]}
  result: fail

the container that is lifted with a pod's runAsNonRoot is the last:
  validate:
    podSecurity:
      level: restricted
      version: latest
      exclude: [{controlName: Running as Non-root}, {controlName: Running as Non-root, images: [a]}]
  spec: {securityContext: *as-root, containers: [{name: a, image: a, securityContext: *dropped}, {name: b, image: b, securityContext: *dropped}]}
  result: pass

a twin keeps a filter on a controller with any subresource:
  match: {any: [{resources: {kinds: [Pod], namespaces: [other]}}, {resources: {kinds: ["Job/*"]}}]}
  validate: {pattern: {spec: {hostname: a}}}
  object: {apiVersion: batch/v1, kind: Job}
  spec: {hostname: a, template: {spec: {hostname: b}}}
  result: fail

a whole number stays one after a variable has repeated a key:
  validate: {pattern: {spec: {"{{ request.object.spec.key }}": "{{ request.object.kind }}", kind: "{{ request.object.kind }}", version: 1}}}
  spec: {key: kind, kind: Pod, version: "1.0"}
  result: fail

a key from a variable takes the place of one that is written out:
  validate: {pattern: {spec: {"{{ request.object.spec.key }}": a, own: b}}}
  spec: {key: own, own: a}
  result: pass
