apiVersion: apps/v1
kind: Deployment
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- /* A second pod on a node could not bind the node's ports. */}}
    rollingUpdate: {{ .Values.hostNetwork | ternary "{maxUnavailable: 1, maxSurge: 0}" "{maxUnavailable: 0, maxSurge: 1}" }}
  selector:
    matchLabels: {{- include "doorward.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "doorward.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # Running pods reload by themselves. A rollout makes `helm upgrade --wait` fail on a bad edit.
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "doorward.name" . }}
      enableServiceLinks: false
      # The delay, and then the longest that an API server waits for an answer.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 35 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "doorward.selector" $ | nindent 12 }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "hostNetwork" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}{{ dict $key . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
      - name: doorward
        image: {{ list (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion)) .Values.image.digest | compact | join "@" | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --listen=:{{ .Values.ports.webhook }}
        - --admin-listen=:{{ .Values.ports.admin }}
        - --tls-cert=/certs/tls.crt
        - --tls-key=/certs/tls.key
        - --config=/etc/doorward/doorward.yaml
        - --shutdown-delay={{ .Values.shutdownDelaySeconds }}
        - --log-format={{ .Values.log.format }}
        - --log-level={{ .Values.log.level }}
        {{- with .Values.extraArgs }}{{ toYaml . | nindent 8 }}{{ end }}
        {{- with .Values.extraEnv }}
        env: {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
        - {name: admin, containerPort: {{ .Values.ports.admin }}}
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: certs, mountPath: /certs, readOnly: true}
        - {name: config, mountPath: /etc/doorward, readOnly: true}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
      - name: certs
        secret: {secretName: {{ include "doorward.secret" . }}}
      - name: config
        configMap: {name: {{ include "doorward.name" . }}}
      {{- with .Values.extraVolumes }}{{ toYaml . | nindent 6 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "doorward.selector" . | nindent 6 }}
