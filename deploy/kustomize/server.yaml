apiVersion: v1
kind: ServiceAccount
metadata:
  name: doorward
---
# This is the highest value below the system's own classes, which GKE allows only in kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: doorward
value: 1000000000
description: Writes to the cluster wait for Doorward, so its pods must not wait for room.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: doorward
  labels:
    app.kubernetes.io/name: doorward
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: doorward
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: doorward
  labels:
    app.kubernetes.io/name: doorward
spec:
  replicas: 2
  # A new install registers its webhooks within this time, so it is not done before they are in force.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: doorward
  template:
    metadata:
      labels:
        app.kubernetes.io/name: doorward
        # kep-3633-alt's webhook covers every namespace, and fails closed for a pod without this label.
        kep-3633-alt.10h.in/ignore: "true"
    spec:
      serviceAccountName: doorward
      priorityClassName: doorward
      enableServiceLinks: false
      # The delay, the 30 seconds that an API server may wait for an answer, and 5 to spare.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: doorward
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: doorward
      containers:
      - name: doorward
        image: "doorward:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - --listen=:8443
        - --admin-listen=:8081
        - --managed-certificate=doorward.doorward.svc
        - --config=/etc/doorward/doorward.yaml
        - --shutdown-delay=5
        - --log-format=json
        - --log-level=info
        ports:
        - {name: webhook, containerPort: 8443}
        - {name: admin, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/doorward, readOnly: true}
      volumes:
      - name: config
        configMap: {name: doorward-config}
---
apiVersion: v1
kind: Service
metadata:
  name: doorward
  labels:
    app.kubernetes.io/name: doorward
spec:
  selector:
    app.kubernetes.io/name: doorward
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: admin, port: 8081, targetPort: admin}
