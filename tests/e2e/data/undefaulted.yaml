# Model-written manifests that leave out, or spell oddly, what the API server has a default for.
apiVersion: v1
kind: Pod
metadata: {name: full, creationTimestamp: null, annotations: {}, labels: {a: null}}
spec: &pod
  hostPID: false
  hostUsers: true
  hostname: ""
  nodeSelector: {}
  affinity: {}
  serviceAccount: default
  automountServiceAccountToken: false
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: ""}]
  initContainers:
  - {name: bare, image: "registry.example:5000/init", resources: {limits: {memory: 1e9}}}
  - {name: pinned, image: "init@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  containers:
  - name: app
    image: app:latest
    args: []
    tty: false
    securityContext: {privileged: false, runAsUser: 0, capabilities: {}}
    ports: [{containerPort: 80, hostPort: 0}, {containerPort: 53, protocol: UDP}]
    resources:
      limits: {cpu: 1.5, memory: 1.5Gi, ephemeral-storage: 1024Ki}
      requests: {cpu: 0.0001}
    env:
    - {name: EMPTY, value: ""}
    - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
    - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
    - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
    - {name: KEY, valueFrom: {secretKeyRef: {name: a, key: b, optional: false}}}
    livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, periodSeconds: 0}
    readinessProbe: {grpc: {port: 80}}
    startupProbe: {exec: {command: [a]}}
    lifecycle: {preStop: {httpGet: {port: web}}}
    volumeMounts: [{name: none, mountPath: /a, readOnly: false}]
  volumes:
  - {name: none}
  - {name: sized, emptyDir: {sizeLimit: 0.5Gi, medium: ""}}
  - {name: secret, secret: {secretName: a}}
  - {name: map, configMap: {name: a, defaultMode: 0}}
  - {name: host, hostPath: {path: /a}}
  - {name: down, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
  - {name: token, projected: {sources: [{serviceAccountToken: {path: a}}]}}
  - {name: claim, persistentVolumeClaim: {claimName: a, readOnly: false}}
  - {name: csi, csi: {driver: a.test, readOnly: false}}
  - {name: iscsi, iscsi: {targetPortal: "192.0.2.1", iqn: "iqn.2001-04.test.example:a", lun: 0}}
  - {name: rbd, rbd: {monitors: [a], image: a}}
  - {name: azure, azureDisk: {diskName: a, diskURI: "https://a.test/a"}}
  - name: own
    ephemeral:
      volumeClaimTemplate:
        spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 2048Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: host}
spec:
  hostNetwork: true
  automountServiceAccountToken: false
  containers: [{name: a, image: "a:1", ports: [{containerPort: 80}]}]
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: plain}
  spec: &workload
    selector: {matchLabels: {app: a}}
    template: &template
      metadata: {labels: {app: a}, creationTimestamp: null}
      spec:
        hostNetwork: true
        containers: [{name: a, image: a, ports: [{containerPort: 80}], resources: {limits: {cpu: 1000m}}}]
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: stopped}, spec: {<<: *workload, replicas: 0, paused: false, strategy: {type: Recreate}}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: half}, spec: {<<: *workload, strategy: {rollingUpdate: {maxSurge: 0}}}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: plain}, spec: *workload}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: plain}, spec: *workload}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: manual}, spec: {<<: *workload, updateStrategy: {type: OnDelete}}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: typed}, spec: {<<: *workload, updateStrategy: {type: RollingUpdate}}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: claims}
  spec:
    <<: *workload
    volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: plain}
  spec: &job
    manualSelector: true
    selector: {matchLabels: {app: a}}
    template: &once {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: wide, labels: {own: a}}, spec: {<<: *job, parallelism: 2}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: indexed}
  spec:
    <<: *job
    completions: 3
    completionMode: Indexed
    backoffLimitPerIndex: 1
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: plain}, spec: {schedule: "@daily", jobTemplate: {spec: {template: *once}}}}
- {apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {ports: &ports [{port: 80, targetPort: 0}]}}
- {apiVersion: v1, kind: Service, metadata: {name: sticky}, spec: {ports: *ports, type: NodePort, sessionAffinity: ClientIP}}
- {apiVersion: v1, kind: Service, metadata: {name: balanced}, spec: {ports: *ports, type: LoadBalancer}}
- {apiVersion: v1, kind: Service, metadata: {name: outside}, spec: {ports: *ports, externalIPs: [192.0.2.1]}}
- {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: a.test}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {cpu: 4, memory: 0.5Gi}, scopes: []}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: null}}
- {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1e9}}}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: a}
  spec: {tls: [], defaultBackend: {service: {name: a, port: {number: 80}}}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {egress: [{ports: [{port: 53}]}]}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: a}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}
  subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a}]
