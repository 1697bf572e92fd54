# Pods and their controllers: match, exclude, autogen, exceptions, podSecurity and cel.
workloads-setting:
  - operation: CREATE
    namespaces: [{name: shop, labels: {tier: a}}, {name: blog, labels: {tier: b, app: ab}}]
    user:
      userInfo: {username: "%username%", groups: [dev, "?ops"]}
      roles: ["?shop:edit"]
      clusterRoles: ["?view"]
username: [ann, "system:serviceaccount:shop:robot"]
workloads:
  - objects: ["%workload%"]
    "?autogen": "%controllers%"
    "?exception":
      exceptions: [{policyName: "%id%", ruleNames: ["%rule-name%"]}]
      match: {any: [{resources: {kinds: [Pod, "?Deployment", "?CronJob"], "?namespaces": ["%namespace-test%"]}}]}
      "?conditions": {all: [{key: "{{ request.object.metadata.labels.app || '' }}", operator: Equals, value: "a*"}]}
    spec:
      "?applyRules": One
      rules:
        - {name: r1, match: "%on-pods%", validate: {podSecurity: {level: "%level%", version: latest}}}
        - {name: r2, match: "%on-pods%", validate: "%pod-check%"}
  - objects: ["%workload%"]
    spec:
      rules:
        - {name: r1, match: "%filters%", "?exclude": "%filters%", validate: {deny: {}}}
        - {name: r2, match: "%filters%", "?exclude": {any: ["%user-filter%"]}, validate: {deny: {}}}
  - objects: ["%workload%"]
    spec:
      rules:
        - {name: r1, match: {"%list-name%": [{resources: {kinds: [Pod]}}, "%other-filter%"]}, "?exclude": {any: ["%other-filter%"]}, validate: "%pod-check%"}
list-name: [any, all]
other-filter: [{resources: {namespaces: ["%namespace-test%"]}}, {resources: {kinds: ["%kind%"]}}, "%user-filter%"]
controllers: [none, "Deployment,CronJob", Job]
rule-name: [r1, r2, "*", autogen-r2, "autogen-*"]
on-pods: [{any: [{resources: {kinds: [Pod]}}]}]
filters: [{any: ["%filter%", "?%filter%"]}, {all: ["%filter%", "?%filter%"]}, "%filter%"]
filter:
  - {resources: {kinds: ["%kind%", "?%kind%"], "?...": "%narrowing%"}}
  - {resources: {kinds: ["%kind%"], "...": "%narrowing%", "?...2": "%narrowing%"}}
  - {resources: {kinds: ["%kind%"]}, "...": "%user-filter%"}
  - {resources: {kinds: ["%wild-kind%"], "?namespaces": ["%namespace-test%"]}}
kind: [Pod, Pod, Pod, v1/Pod, Deployment, apps/v1/Deployment, "batch/*/CronJob", Job]
wild-kind: ["*", "*/*", "apps/*/*", "*Job", "v1/*", Pod/status, "Pod/*"]
namespace-test: [shop, "b*", "s?op"]
narrowing:
  - {names: ["c1*", "?c*2-0"]}
  - {namespaces: ["%namespace-test%"]}
  - {annotations: {"%selected-key%": "%selected-value%"}}
  - {selector: "%selector%"}
  - {namespaceSelector: "%selector%"}
  - {operations: [UPDATE, "?CREATE"]}
selected-key: [app, tier, "x.io/*"]
selected-value: [a, "a*", "*"]
selector:
  - {matchLabels: {"%selected-key%": "%selected-value%"}}
  - {matchExpressions: [{key: tier, operator: "%old-among%", values: [a]}]}
  - {matchExpressions: [{key: app, operator: DoesNotExist}]}
user-filter:
  - {subjects: ["%subject%", "?%subject%"]}
  - {roles: ["shop:edit"]}
  - {clusterRoles: [view], "?subjects": ["%subject%"]}
subject: [{kind: User, name: "a*"}, {kind: Group, name: ops}, {kind: ServiceAccount, name: robot, namespace: shop}]
pod-check:
  - {pattern: {spec: {containers: [{"%name-anchor%": "%word%", image: "%image-test%"}]}}}
  - {anyPattern: [{metadata: {labels: {app: "a*"}}}, {spec: {"=(volumes)": [{"X(hostPath)": "null"}]}}]}
  - {foreach: [{list: "request.object.spec.[containers, initContainers][]", pattern: {image: "%image-test%"}}]}
  - {deny: {conditions: {any: [{key: "{{ request.object.metadata.labels.app || '' }}", operator: Equals, value: a}]}}}
  - {deny: {conditions: {any: [{key: "{{ images.containers.*.%image-part% }}", operator: AnyIn, value: [docker.io, latest, web, "*/web:1"]}]}}}
  - {deny: {conditions: {any: [{key: "{{ serviceAccountName }}{{ request.userInfo.groups[-1] }}", operator: Equals, value: "*t?ps"}]}}}
  - {cel: {expressions: [{expression: "%cel%"}]}}
cel: ["object.spec.containers.all(c, c.image.contains(':'))", "object.metadata.labels.app == 'a'", "!has(object.spec.volumes)"]
name-anchor: [(name), <(name), name]
image-test: ["*:*", "!*:latest", "r.test/*"]
image-part: [registry, tag, name, path, reference, referenceWithTag]

namespace: [shop, blog]
workload: [{"...": "%controller%", metadata: {namespace: "%namespace%", "?labels": "%labels%", "?annotations": "%labels%"}}]
controller:
  - {apiVersion: v1, kind: Pod, spec: "%pod%"}
  - {apiVersion: v1, kind: Pod, spec: "%pod%"}
  - {apiVersion: apps/v1, kind: Deployment, spec: {template: "%template%"}}
  - {apiVersion: batch/v1, kind: Job, spec: {template: "%template%"}}
  - {apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: "%template%"}}}}
template: [{metadata: {labels: "%labels%"}, spec: "%pod%"}]
pod:
  - containers: [{name: a, "...": "%container%"}, "?%second-container%"]
    "?initContainers": [{name: ab, "...": "%container%"}]
    securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
    "?...": "%pod-fault%"
second-container: [{name: b, "...": "%container%"}]
image: [web, "web:1", "r.test/web:latest", "r.test/x/web:1"]
container:
  - {image: "%image%", securityContext: "%hardened%"}
  - {image: "%image%", securityContext: "%hardened%"}
  - {image: "%image%", securityContext: {"...": "%hardened%", "...2": "%container-fault%"}}
  - {image: "%image%", "?securityContext": "%hardened%", "?ports": [{containerPort: 80, "?hostPort": 80}]}
  - {image: "%image%", securityContext: "%hardened%", "?livenessProbe": {tcpSocket: {host: a, port: 80}}}
hardened: [{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}]
container-fault:
  - {privileged: true}
  - {allowPrivilegeEscalation: true}
  - {capabilities: {add: [SYS_ADMIN, "?NET_RAW", "?CHOWN"], "?drop": [ALL]}}
  - {runAsNonRoot: false}
  - {runAsUser: 0}
  - {procMount: Unmasked}
  - {appArmorProfile: {type: Unconfined}}
  - {windowsOptions: {hostProcess: true}}
  - {seLinuxOptions: {type: container_engine_t, "?user": a}}
  - {seccompProfile: {type: Unconfined}}
  - {seLinuxOptions: {type: spc_t}}
sysctl: [tcp_rmem, tcp_keepalive_time, ip_local_reserved_ports]
pod-fault:
  - {hostPID: true, "?hostIPC": true}
  - {hostUsers: false, "?securityContext": {runAsUser: 0}}
  - {os: {name: windows}}
  - {securityContext: {sysctls: [{name: "net.ipv4.%sysctl%", value: "1"}]}}
  - {volumes: [{name: a, hostPath: {path: "/%word%"}}]}
  - {volumes: [{name: a, nfs: {server: s, path: /}}]}
  - {securityContext: {"?runAsNonRoot": "%boolean%", "?seccompProfile": {type: Unconfined}, "?runAsUser": 0}}
  - {securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}}
