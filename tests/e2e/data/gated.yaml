# Objects that are valid with the feature gates of 1.37, from which that comparison makes its cases.
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: rules}
template:
  spec:
    hostnameOverride: db.example
    securityContext: {seLinuxChangePolicy: MountOption}
    hostAliases: [{ip: 192.0.2.1, hostnames: ["192.0.2.01"]}]
    containers:
    - name: app
      image: app
      restartPolicy: Never
      restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
      env: [{name: A, valueFrom: {fileKeyRef: {volumeName: a, path: app.env, key: A}}}]
    volumes: [{name: a}, {name: b, image: {reference: "data:1"}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: certificates}
template:
  spec:
    containers: [{name: app, image: app}]
    volumes:
    - name: trust
      projected:
        sources:
        - clusterTrustBundle: {name: "example.com:signer:a", path: a}
        - clusterTrustBundle: {signerName: example.com/signer, labelSelector: {}, path: b}
        - podCertificate: {signerName: example.com/signer, keyType: ED25519, maxExpirationSeconds: 3600, keyPath: key}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: db, image: db}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 0
  maxReplicas: 5
  metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "10"}}}]
  behavior: {scaleUp: {tolerance: 50m}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {nodeAllocatableUpdatePeriodSeconds: 10}
---
apiVersion: v1
kind: Service
metadata: {name: 3d, annotations: {a: 192.0.2.01, b: "::ffff:192.0.2.1", c: 10.0.0.0/08}}
spec: {type: LoadBalancer, externalIPs: [192.0.2.1], loadBalancerSourceRanges: [192.0.2.0/24], ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: 3d}
spec: {defaultBackend: {service: {name: 3d, port: {number: 80}}}}
