# Valid objects, from which the comparison with dry runs makes its cases. They are created in this order.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ferries.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Ferry, plural: ferries}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.crew, statusReplicasPath: .status.crew}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        x-kubernetes-validations: [{rule: "!self.metadata.name.startsWith('x')"}]
        properties:
          status: {type: object, properties: {crew: {type: integer}}}
          spec:
            type: object
            required: [stops]
            x-kubernetes-validations:
            - {rule: "!has(self.home__dash__port) || self.stops.exists(s, s.name == self.home__dash__port)", fieldPath: "['home-port']"}
            - {rule: "!has(self.__namespace__) || self.__namespace__ != 'other'", messageExpression: "'not ' + self.__namespace__"}
            - {rule: "!has(self.speed) || self.speed / 2.0 < 20.0"}
            - {rule: "!has(self.built) || !has(self.checked) || self.built < self.checked"}
            - {rule: "oldSelf.hasValue() || !has(self.retired)", optionalOldSelf: true}
            properties:
              crew: {type: integer, format: int32, default: 2}
              home-port: {type: string, maxLength: 20}
              namespace: {type: string, nullable: true, maxLength: 20}
              speed: {type: number, minimum: 0, exclusiveMinimum: true, multipleOf: 2}
              decks: {type: integer, enum: [1, 2, 3], nullable: true}
              retired: {type: boolean}
              built: {type: string, format: date}
              checked: {type: string, format: date-time}
              crossing: {type: string, format: duration, x-kubernetes-validations: [{rule: "self > duration('1m')"}]}
              key: {type: string, format: byte, maxLength: 40, x-kubernetes-validations: [{rule: "size(self) != 1"}]}
              load: {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: "type(self) == int ? self < 100 : self.endsWith('%')"}]}
              flags:
                type: array
                maxItems: 4
                x-kubernetes-list-type: set
                items: {type: string, maxLength: 10}
                x-kubernetes-validations: [{rule: "self + oldSelf == self"}]
              stops:
                type: array
                minItems: 1
                maxItems: 5
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name, berth]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, minLength: 2, maxLength: 20, pattern: '^[a-z]+$'}
                    berth: {type: integer, default: 1, maximum: 9}
                    minutes: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}
              fares: {type: object, maxProperties: 3, additionalProperties: {type: integer, default: 5, minimum: 0}}
              radio:
                type: object
                default: {}
                not: {required: [mac, id]}
                anyOf: [{required: [host]}, {properties: {v4: {maxLength: 9}}}]
                properties:
                  host: {type: string, format: hostname}
                  v4: {type: string, format: ipv4}
                  v6: {type: string, format: ipv6}
                  range: {type: string, format: cidr}
                  mac: {type: string, format: mac}
                  id: {type: string, format: uuid}
                  site: {type: string, format: uri}
                  mail: {type: string, format: email}
                  band: {type: string, default: vhf}
              engine:
                type: object
                oneOf: [{required: [diesel]}, {required: [battery]}]
                properties: {diesel: {type: object}, battery: {type: array, items: {type: integer, default: 0}}}
              notes: {x-kubernetes-preserve-unknown-fields: true}
              cargo: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {cars: {type: object, properties: {most: {type: integer}}}}}
              tender: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
imagePullSecrets: [{name: registry}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: example.com/disk
parameters: {tier: fast}
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: front, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec:
  controller: example.com/front
  parameters: {apiGroup: example.com, kind: Tuning, name: fast}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
  - {type: Container, min: {cpu: 10m}, max: {cpu: "4"}, default: {cpu: "1"}, defaultRequest: {cpu: 200m}, maxLimitRequestRatio: {cpu: "50"}}
  - {type: Pod, max: {cpu: "8"}}
  - {type: PersistentVolumeClaim, min: {storage: 1Mi}, max: {storage: 1Ti}}
---
apiVersion: example.com/v1
kind: Ferry
metadata: {name: north}
spec:
  home-port: kiel
  speed: 12
  built: "1999-05-01"
  checked: "2026-01-01T10:00:00Z"
  crossing: 90m
  load: 80%
  flags: [dk, de]
  stops: [{name: kiel, minutes: 20}, {name: oslo, berth: 2, minutes: 40}]
  fares: {adult: 9}
  radio: {host: north.example, v4: 192.0.2.1}
  engine: {battery: [1, 2]}
  cargo: {bikes: 4, cars: {most: 10}}
  tender: {apiVersion: v1, kind: ConfigMap, metadata: {name: boat}}
---
apiVersion: v1
kind: Pod
metadata: {name: app, labels: {app: a}, annotations: {note: one}}
spec:
  automountServiceAccountToken: false
  activeDeadlineSeconds: 600
  securityContext: {runAsUser: 1000, sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}
  initContainers: [{name: proxy, image: "proxy:1", restartPolicy: Always, resources: {limits: {cpu: 100m}}}]
  containers:
  - name: app
    image: registry.example/app:1
    ports: [{name: http, containerPort: 8080}]
    env: [{name: A, value: a}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
    resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: "1", memory: 128Mi}}
    readinessProbe: {httpGet: {port: http}}
    lifecycle: {preStop: {sleep: {seconds: 5}}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    volumeMounts: [{name: config, mountPath: /etc/app}]
  volumes:
  - {name: config, configMap: {name: app, items: [{key: a, path: a}]}}
  - {name: all, projected: {sources: [{secret: {name: s}}, {serviceAccountToken: {path: token}}]}}
  - {name: empty}
---
apiVersion: v1
kind: Pod
metadata: {name: gated, labels: {app: a, release: one}}
spec:
  automountServiceAccountToken: false
  priorityClassName: high
  schedulingGates: [{name: example.com/wait}]
  nodeSelector: {disk: ssd}
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 1Gi}}
  tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: a}}}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}]}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: a}}}}]
  containers: [{name: app, image: app, resources: {limits: {cpu: 500m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchExpressions: [{key: app, operator: In, values: [a]}]}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: db, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata: {labels: {app: a}}
    spec: {hostNetwork: true, containers: [{name: agent, image: "agent:1", ports: [{containerPort: 9100}]}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: fixed}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec:
  selector: {app: a}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: parts}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  suspend: true
  backoffLimitPerIndex: 1
  successPolicy: {rules: [{succeededIndexes: "0,2-3"}]}
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1, 42]}}, {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template: {spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "*/15 1-3 * * MON"
  timeZone: Europe/Oslo
  jobTemplate:
    spec:
      podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
      template: {spec: {restartPolicy: Never, containers: [{name: work, image: "work:1"}]}}
---
apiVersion: v1
kind: Service
metadata: {name: app}
spec:
  selector: {app: a}
  ports: [{name: http, port: 80, targetPort: http}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: v1
kind: Service
metadata: {name: outer}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: [192.0.2.0/24]
  sessionAffinity: ClientIP
  ports: [{port: 443, nodePort: 30443}]
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: a}}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: db.example}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: app}
spec:
  ingressClassName: front
  tls: [{hosts: [app.example], secretName: app}]
  rules: [{host: app.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: app, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: app}
spec:
  podSelector: {matchLabels: {app: a}}
  ingress: [{from: [{namespaceSelector: {}}], ports: [{port: 80, endPort: 90}]}]
  egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: app, uid: "1", controller: true}]}
data: {a: one}
binaryData: {b: dHdv}
---
apiVersion: v1
kind: Secret
metadata: {name: login, finalizers: [example.com/keep]}
type: kubernetes.io/basic-auth
immutable: true
data: {username: YQ==, password: Yg==}
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
data: {.dockerconfigjson: e30=}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.30}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disk.example.com, volumeHandle: one}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "example:scraper"}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: default}, {kind: User, name: someone}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: scraper}
roleRef: {kind: ClusterRole, name: "example:scraper"}
subjects: [{kind: ServiceAccount, name: default, namespace: default}, {kind: Group, name: ops}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: app}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}
  maxReplicas: 5
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
  - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "10"}}}
  behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec: {scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: old}, maxReplicas: 5, targetCPUUtilizationPercentage: 50}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec: {maxUnavailable: 25%, selector: {matchLabels: {app: a}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: share, namespace: shop}
spec:
  hard: {pods: "10", requests.cpu: "4"}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: boats}
webhooks:
- name: boats.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {service: {namespace: default, name: boats, path: /mutate}}
  rules: [{apiGroups: [boats.example], apiVersions: [v1], operations: [CREATE], resources: [boats]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: boats}
webhooks:
- name: boats.example.com
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1, v1beta1]
  clientConfig: {url: "https://127.0.0.1:1/validate"}
  matchConditions: [{name: always, expression: "true"}]
  rules: [{apiGroups: [boats.example], apiVersions: ["*"], operations: ["*"], resources: [boats, boats/status]}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: outside}
subsets:
- addresses: [{ip: 192.0.2.1, hostname: one, nodeName: node-1}]
  notReadyAddresses: [{ip: "2001:db8::2"}]
  ports: [{name: http, port: 80, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: outside, annotations: {a: "169.254.0.1", b: db.example., c: "2001:DB8::1"}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1], hostname: one, hints: {forZones: [{name: a}], forNodes: [{name: node-1}]}}]
ports: [{name: http, port: 80}, {port: 53, protocol: UDP}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 100m, memory: 64Mi}}
scheduling:
  nodeSelector: {beta.kubernetes.io/os: linux}
  tolerations: [{key: sandbox, operator: Exists, effect: NoSchedule}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {fsGroupPolicy: File, volumeLifecycleModes: [Persistent, Ephemeral], tokenRequests: [{audience: a, expirationSeconds: 600}]}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
spec: {holderIdentity: a, leaseDurationSeconds: 15, renewTime: "2026-01-01T10:00:00.000000Z"}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: ferries, annotations: {a: Reject, b: Exempt}}
spec: {type: Limited, limited: {borrowingLimitPercent: 50, limitResponse: {type: Queue, queuing: {queues: 128}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: ferries}
spec:
  priorityLevelConfiguration: {name: ferries}
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {namespace: shop, name: "*"}}
    - {kind: User, user: {name: someone}}
    - {kind: Group, group: {name: ops}}
    resourceRules: [{verbs: [get, list], apiGroups: [example.com], resources: ["*"], namespaces: [shop]}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/healthz, /logs/*]}]
---
# The API server takes the objects from here on with warnings.
apiVersion: apps/v1
kind: Deployment
metadata: {name: care.less}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata:
      labels: {app: a}
      annotations:
        scheduler.alpha.kubernetes.io/critical-pod: ""
        seccomp.security.alpha.kubernetes.io/pod: runtime/default
        container.seccomp.security.alpha.kubernetes.io/a: unconfined
        container.apparmor.security.beta.kubernetes.io/b: runtime/default
    spec:
      terminationGracePeriodSeconds: -1
      imagePullSecrets: [{name: a}, {name: a}, {}]
      hostAliases: [{ip: 192.0.2.01}, {ip: 192.0.2.01}]
      dnsConfig: {nameservers: ["2001:DB8::1"]}
      containers:
      - name: a
        image: a
        env: [{name: A, value: a}, {name: A, value: $(A)b}, {name: A, value: $(A)}]
        ports: [{name: http, containerPort: 80, hostPort: 80}, {containerPort: 80, hostPort: 80, hostIP: 192.0.2.1}]
        resources: {limits: {memory: 256m}, requests: {ephemeral-storage: 1.1Gi}}
      - {name: b, image: b, ports: [{name: http, containerPort: 80}, {containerPort: 53, hostIP: 192.0.2.1}]}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: careless}
template:
  spec:
    nodeSelector: {beta.kubernetes.io/arch: amd64}
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: failure-domain.beta.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: node-role.kubernetes.io/master, operator: Exists}]}]}
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: beta.kubernetes.io/os, operator: In, values: [no value]}]}}]
      podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}
    containers: [{name: a, image: a}]
    volumes:
    - {name: source, gitRepo: {repository: a}}
    - {name: ceph, cephfs: {monitors: [a]}}
    - {name: config, configMap: {name: a, items: [{key: a, path: a/b}, {key: b, path: a/}]}}
    - {name: all, projected: {sources: [{}, {secret: {name: a, items: [{key: a, path: a}]}}, {serviceAccountToken: {path: a/b}}]}}
    - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 500m}}}}}}
---
apiVersion: v1
kind: Service
metadata: {name: careless, annotations: {service.kubernetes.io/topology-aware-hints: auto}}
spec: {clusterIP: None, externalIPs: ["::ffff:192.0.2.1"], loadBalancerIP: 192.0.2.01, externalName: a, sessionAffinity: ClientIP}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: careless, annotations: {volume.beta.kubernetes.io/storage-class: a}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Recycle
  glusterfs: {endpoints: a, path: a}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: beta.kubernetes.io/instance-type, operator: Exists}]}]}}
---
# This comes last, since discovery is incomplete once an API without a server is registered.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.boats.example}
spec: {group: boats.example, version: v1, groupPriorityMinimum: 100, versionPriority: 10, caBundle: YQ==, service: {namespace: default, name: boats}}
