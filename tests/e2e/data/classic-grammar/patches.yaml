# Each policy patches only the objects in the namespace that has its name.
patches-setting: ["%plain-setting%"]
patches:
  - objects: ["%own-pod%", "%own-pod%", "%own-deployment%"]
    spec: {rules: [{name: r1, match: "%on-own-pods%", mutate: "%pod-mutation%"}]}
  - objects: ["%own-pod%", "%own-pod%", "%own-pod%"]
    autogen: none
    spec: {"?applyRules": One, rules: [{name: r1, match: "%on-own-pods%", mutate: "%pod-mutation%"}, "?%second-mutation%"]}
  # Kyverno's twin of a nested loop deletes the controller's template, so this has no controller.
  - objects: ["%own-pod%", "%own-pod%", "%own-pod%"]
    spec: {rules: [{name: r1, match: "%on-own-pods%", mutate: {foreach: ["?%pod-loop%", "%nested-loop%", "?%pod-loop%"]}}]}
  - objects: ["%own-widget%", "%own-widget%", "%own-widget%"]
    spec:
      rules:
        - name: r1
          match: {any: [{resources: {kinds: [Widget], namespaces: ["%id%"]}}]}
          "?preconditions": {all: ["%simple%"]}
          mutate: {patchStrategicMerge: {spec: {c: "%patch-text%"}}}
  - objects: ["%own-widget%", "%own-widget%", "%own-widget%"]
    spec: {rules: [{name: r1, match: {any: [{resources: {kinds: [Widget], namespaces: ["%id%"]}}]}, mutate: "%widget-mutation%"}]}
  - objects: ["%own-service%", "%own-service%"]
    spec:
      rules:
        - name: r1
          match: {any: [{resources: {kinds: [Service], namespaces: ["%id%"]}}]}
          mutate: {patchStrategicMerge: {spec: {ports: ["%service-port%"], "?externalIPs": [192.0.2.2]}}}
own-service:
  - apiVersion: v1
    kind: Service
    metadata: "%own-metadata%"
    spec: {"?externalIPs": [192.0.2.1], ports: [{port: 53, protocol: UDP, "?name": a}, {port: 80, "?protocol": TCP}]}
service-port: [{port: "%port%", "?protocol": TCP, targetPort: 1}, {(port): 53, port: 53, protocol: UDP, targetPort: 1}]
second-mutation: [{name: r2, match: "%on-own-pods%", mutate: "%pod-mutation%"}]
on-own-pods: [{any: [{resources: {kinds: [Pod], namespaces: ["%id%"]}}]}]
own-metadata: [{namespace: "%id%", "?labels": "%labels%", "?finalizers": [x.io/a, "?x.io/b"]}]
own-pod: [{apiVersion: v1, kind: Pod, metadata: "%own-metadata%", spec: "%patched-pod%"}]
own-deployment: [{apiVersion: apps/v1, kind: Deployment, metadata: "%own-metadata%", spec: {template: {metadata: {labels: "%labels%"}, spec: "%patched-pod%"}}}]
own-widget: [{apiVersion: example.test/v1, kind: Widget, metadata: "%own-metadata%", spec: "%tidy-node%"}]
tidy-node: [{"?a": "%few%", b: "%few%", "?m": "%leaves%", "?l": ["?%named%", "?%leaves%", "?%leaves%"]}]
named: [{name: "%word%", "?a": "%few%"}]
patched-pod:
  - containers: [{name: a, "...": "%patched-container%"}, "?%second-patched%"]
    "?volumes": [{name: a, emptyDir: {}}, "?%host-volume%"]
    "?tolerations": [{key: a}]
    "?imagePullSecrets": [{name: a}, {name: b}]
    "?topologySpreadConstraints": [{topologyKey: a, whenUnsatisfiable: DoNotSchedule, maxSkew: 1}]
    "?securityContext": {"?runAsUser": 1}
    "?hostPID": "%boolean%"
host-volume: [{name: b, hostPath: {path: /a}}]
second-patched: [{name: b, "...": "%patched-container%"}]
patched-container:
  - image: "%image%"
    "?env": [{name: A, value: a}, "?%variable-b%"]
    "?ports": [{containerPort: 80, protocol: TCP}, "?%other-port%"]
    "?args": [a]
    "?volumeMounts": [{mountPath: /a, name: a}]
    "?resources": {"?limits": {cpu: "1"}}
variable-b: [{name: B, value: "%word%"}]
other-port: [{containerPort: 53, protocol: UDP}]
pod-mutation:
  - {patchStrategicMerge: {spec: {"...": "%pod-patch%", "?...2": "%pod-patch%"}}}
  - {patchStrategicMerge: {spec: {containers: ["%container-patch%"]}}}
  - {patchStrategicMerge: {spec: {containers: ["%container-patch%"]}, "?metadata": "%metadata-patch%"}}
  - {patchStrategicMerge: {metadata: "%metadata-patch%", "?spec": "%pod-patch%"}}
  - {foreach: ["%pod-loop%", "?%pod-loop%"]}
pod-loop:
  - list: request.object.spec.containers
    "?order": "%direction%"
    "?preconditions": {all: [{key: "{{ element.image }}", operator: Equals, value: "*:*"}]}
    patchStrategicMerge: {spec: {containers: [{"%loop-name%": "{{ element.name }}", "...": "%container-change%"}]}}
  - list: request.object.spec.containers
    "?order": "%direction%"
    patchesJson6902: '[{"op": "add", "path": "/spec/containers/{{ elementIndex }}/args/-", "value": "{{ element.name }}"}]'
  - {list: request.object.spec.volumes, patchStrategicMerge: {metadata: {labels: {"v{{ elementIndex }}": "{{ element.name }}"}}}}
nested-loop:
  - list: request.object.spec.containers
    foreach:
      - list: "element.env || `[]`"
        patchesJson6902: '[{"op": "add", "path": "/spec/containers/{{ elementIndex0 }}/args/-", "value": "{{ element.name }}"}]'
      - list: "request.object.spec.containers[].args[]"
        patchStrategicMerge: {metadata: {labels: {"a{{ elementIndex }}": "{{ element0.name }}"}}}
  - list: request.object.spec.containers
    foreach:
      - list: "element.env || `[]`"
        patchesJson6902: '[{"op": "add", "path": "/spec/containers/{{ elementIndex0 }}/env/{{ elementIndex1 }}/value", "value": "{{ element0.name }}"}]'
  - list: request.object.spec.containers
    foreach:
      - list: "element.env || `[]`"
        patchStrategicMerge: {spec: {containers: [{name: "{{ element0.name }}", env: [{name: "{{ element.name }}2", value: "i{{ elementIndex }}"}]}]}}
patch-text: [x, "{{ %expression% }}", "x{{ %expression% }}", "\\{{ a }}", "\\$(A)"]
few-word: [a, a, b]
direction: [Ascending, Descending]
loop-name: [name, (name)]
metadata-patch:
  - {labels: {"%label-anchor%": "%word%", "?new": x}}
  - {labels: {app: null}}
  - {annotations: {"+(n)": "{{ request.object.metadata.labels.app || 'none' }}"}}
  - {finalizers: [x.io/c, "?x.io/b"]}
  - {"%labels-anchor%": {"+(tier)": x}}
  - {labels: {$patch: "%directive%", "?new": x}}
labels-anchor: [labels, (labels), +(labels)]
label-anchor: [app, +(app), (app), <(app)]
directive: [replace, delete, merge]
pod-patch:
  # Kyverno mixes up the items of a list in which more than one has anchors.
  - {containers: ["?%plain-container%", "%container-patch%"]}
  - {initContainers: ["%container-patch%"]}
  - {"%pid-anchor%": "%boolean%"}
  - {"%context-anchor%": {"%user-anchor%": 1, "?fsGroup": 2}}
  - {tolerations: [{key: b}]}
  - {"+(tolerations)": [{key: b}]}
  - {volumes: [{name: "%word%", $patch: delete}]}
  - {volumes: [{name: "%word%", emptyDir: {"?medium": Memory}}]}
  - {volumes: [{"%volume-anchor%": {"?path": "/*"}, "?name": b}]}
  - {imagePullSecrets: [{name: "%word%"}, {name: "%word%"}]}
  - {hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]}
  - {topologySpreadConstraints: [{topologyKey: "%few-word%", "?whenUnsatisfiable": DoNotSchedule, maxSkew: 2}]}
  - {"%emptied%": null}
  - {volumes: []}
emptied: [volumes, tolerations, securityContext, hostPID]
volume-anchor: [(hostPath), <(hostPath), <(emptyDir)]
pid-anchor: [hostPID, +(hostPID), (hostPID), <(hostPID)]
context-anchor: [securityContext, securityContext, +(securityContext), (securityContext)]
user-anchor: [runAsUser, +(runAsUser), (runAsUser)]
plain-container: [{name: c, image: web}]
container-patch: [{"...": "%container-choice%", "...2": "%container-change%", "?...3": "%container-change%"}]
container-choice: [{name: "%word%"}, {name: "%word%"}, {(name): "*"}, {(name): "%word%"}, {(image): "%image-test%"}, {<(image): "%image-test%"}, {(image): "%image-test%", name: a}]
# An item without its key is left out, since Kyverno then empties the object's list.
container-change:
  - {imagePullPolicy: Always}
  - {env: [{name: B, value: x}]}
  - {env: [{name: C, value: x}, {name: A, $patch: delete}]}
  - {env: [{(name): B, value: x}]}
  - {+(env): [{name: C, value: x}]}
  - {ports: [{containerPort: "%port%", "?protocol": TCP, name: p}]}
  - {volumeMounts: [{mountPath: "/%word%", name: x}]}
  - {args: [x]}
  - {args: null}
  - {resources: {limits: {+(cpu): "2", "?memory": 1Gi}}}
  - {securityContext: {+(privileged): false}}
port: [80, 80, 53, 8080]
widget-mutation:
  - {patchStrategicMerge: {spec: "%widget-patch%"}}
  - {patchesJson6902: "[%operation%]"}
  - {patchesJson6902: "[%operation%, %operation%]"}
patch-a: [a, +(a), (a), <(a)]
patch-m: [m, m, +(m), (m), <(m)]
# Kyverno turns a number or a boolean into text if it replaces a text, so `a` gets only words.
widget-patch:
  - {"%patch-a%": "%word%", "?c": "%value%"}
  - {"%patch-m%": {"%patch-a%": "%word%", "?c": 1}, "?c": 2}
  - {l: [{"%patch-a%": "%few%", "?c": 1}], "?c": 2}
operation:
  - {op: add, path: "%pointer%", value: "%value%"}
  - {op: add, path: "%pointer%", value: "%few%"}
  - {op: remove, path: "%pointer%"}
  - {op: remove, path: /spec/l/1}
  - {op: replace, path: "%pointer%", value: "%few%"}
  - {op: test, path: "%pointer%", value: "%few%"}
  - {op: copy, from: "%pointer%", path: "%pointer%"}
  - {op: move, from: "%pointer%", path: "%pointer%"}
# Kyverno pads a list with nulls up to an index, so none is added above 0.
pointer: [/spec/a, /spec/b, /spec/m, /spec/m/a, /spec/l/0, /spec/l/-, /spec/l/-1, /spec/l/0/a, /spec/l/x, /spec/l/-1/a, /spec/x/y~1z, /spec/x/0/y, /spec/b/c]
