# Objects at the edges of the rules, some valid and some not. The API server says which.
# The label `since` names the release whose feature gates an object is about.
apiVersion: v1
kind: Pod
metadata: {name: rules, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: rules-without-policy, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: rule-without-codes, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, restartPolicy: Never, restartPolicyRules: [{action: Restart}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: odd-restart-policy, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, restartPolicy: Sometimes}]}
---
apiVersion: v1
kind: Pod
metadata: {name: file, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: A}}}]}], volumes: [{name: v}]}
---
apiVersion: v1
kind: Pod
metadata: {name: file-of-host, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: A}}}]}], volumes: [{name: v, hostPath: {path: /a}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: file-without-volume, labels: {since: "35"}}
spec: {containers: [{name: a, image: a, env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: A}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host-name, labels: {since: "35"}}
spec: {containers: [{name: a, image: a}], hostnameOverride: db.example}
---
apiVersion: v1
kind: Pod
metadata: {name: host-name-on-host, labels: {since: "35"}}
spec: {containers: [{name: a, image: a}], hostnameOverride: db, hostNetwork: true}
---
apiVersion: v1
kind: Pod
metadata: {name: image, labels: {since: "35"}}
spec: {containers: [{name: a, image: a}], volumes: [{name: v, image: {reference: a}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: image-unnamed, labels: {since: "35"}}
spec: {containers: [{name: a, image: a}], volumes: [{name: v, image: {}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: alias-with-zero, labels: {since: "36"}}
spec: {containers: [{name: a, image: a}], hostAliases: [{ip: 192.0.2.01}]}
---
apiVersion: v1
kind: Pod
metadata: {name: mapped-name-server, labels: {since: "36"}}
spec: {containers: [{name: a, image: a}], dnsConfig: {nameservers: ["::ffff:192.0.2.1"]}}
---
apiVersion: v1
kind: Pod
metadata: {name: long-name-server, labels: {since: "36"}}
spec: {containers: [{name: a, image: a}], dnsConfig: {nameservers: ["2001:db8:0::1"]}}
---
apiVersion: v1
kind: Pod
metadata: {name: device-class, labels: {since: "36"}}
spec: {containers: [{name: a, image: a, resources: {limits: {deviceclass.resource.kubernetes.io/gpu: "1"}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: mount-option, labels: {since: "37"}}
spec: {containers: [{name: a, image: a}], securityContext: {seLinuxChangePolicy: MountOption}}
---
apiVersion: v1
kind: Pod
metadata: {name: bundle, labels: {since: "37"}}
spec: {containers: [{name: a, image: a}], volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {signerName: example.com/a, path: a}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bundle-unnamed, labels: {since: "37"}}
spec: {containers: [{name: a, image: a}], volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: a}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: certificate, labels: {since: "37"}}
spec: {containers: [{name: a, image: a}], volumes: [{name: v, projected: {sources: [{podCertificate: {signerName: example.com/a, keyType: ED25519, keyPath: a}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: certificate-in-one-file, labels: {since: "37"}}
spec: {containers: [{name: a, image: a}], volumes: [{name: v, projected: {sources: [{podCertificate: {signerName: example.com/a, keyType: ED25519, keyPath: a, certificateChainPath: a}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: app.armor, annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}}
spec: {containers: [{name: a, image: a}]}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: image-for-webhook, labels: {since: "35"}}
template: {spec: {containers: [{name: a, image: a}], volumes: [{name: v, image: {}}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: one-at-a-time, labels: {since: "37"}}
spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: none-at-a-time, labels: {since: "37"}}
spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0}}, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: careless}
spec:
  revisionHistoryLimit: -1
  volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.1Gi}}}}]
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: huge}
spec: {completionMode: Indexed, completions: 100001, parallelism: 10001, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: tolerant, labels: {since: "35"}}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2, behavior: {scaleUp: {tolerance: 50m}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: intolerant, labels: {since: "35"}}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2, behavior: {scaleUp: {tolerance: "-1"}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: zero-by-cpu, labels: {since: "37"}}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2, minReplicas: 0}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: zero-by-queue, labels: {since: "37"}}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2, minReplicas: 0, metrics: [{type: External, external: {metric: {name: a}, target: {type: Value, value: "1"}}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: restless, labels: {since: "35"}}
spec: {nodeAllocatableUpdatePeriodSeconds: 9}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: old-label}
storageClassName: a
nodeTopology: {matchLabels: {beta.kubernetes.io/os: linux}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: old-label}
provisioner: a
allowedTopologies: [{matchLabelExpressions: [{key: failure-domain.beta.kubernetes.io/region, values: [a]}]}]
---
apiVersion: v1
kind: Service
metadata: {name: 3d, labels: {since: "36"}}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: own-with-zero, labels: {since: "36"}}
spec: {clusterIP: 10.0.0.09, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: external-with-zero, labels: {since: "36"}}
spec: {externalIPs: [192.0.2.01], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: host-bits, labels: {since: "36"}}
spec: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.7/24], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: annotated-host-bits, labels: {since: "36"}, annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.0/8, 192.0.2.7/24"}}
spec: {type: LoadBalancer, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias-with-address}
spec: {type: ExternalName, externalName: a, externalIPs: [192.0.2.1]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: to-3d, labels: {since: "36"}}
spec: {defaultBackend: {service: {name: 3d, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: old-class, annotations: {kubernetes.io/ingress.class: a}}
spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: host-bits, labels: {since: "36"}}
spec: {egress: [{to: [{ipBlock: {cidr: 192.0.2.7/24}}]}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: exception-with-zero, labels: {since: "36"}}
spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.01.0.0/16]}}]}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: upper-case, labels: {since: "36"}}
spec: {egress: [{to: [{ipBlock: {cidr: "2001:DB8::/64"}}]}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: with-zero, labels: {since: "36"}}
subsets: [{addresses: [{ip: 192.0.2.01}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: with-zero, labels: {since: "36"}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.01]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: six}
addressType: IPv6
endpoints: [{addresses: ["2001:db8::1"]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: upper-case}
addressType: IPv6
endpoints: [{addresses: ["2001:DB8::1"]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: named}
addressType: FQDN
endpoints: [{addresses: [db.example.]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: half-named}
addressType: FQDN
endpoints: [{addresses: [db]}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: first}
spec: {matchingPrecedence: 1, priorityLevelConfiguration: {name: a}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: full-hand}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {handSize: 10}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: overfull-hand}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {handSize: 11}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: no-certificate}
type: kubernetes.io/tls
data: {tls.crt: "", tls.key: ""}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: enforcing, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
automountServiceAccountToken: false
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: careless, annotations: {volume.beta.kubernetes.io/storage-class: a}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 500m}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: twice-owned, ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: "1"}, {apiVersion: v1, kind: Pod, name: a, uid: "1"}]}
data: {a: b}
