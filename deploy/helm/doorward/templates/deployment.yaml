apiVersion: apps/v1
kind: Deployment
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # A new release registers its webhooks within this time, so it is not done before they are in force.
  minReadySeconds: 5
  strategy:
    {{- /*
    With hostNetwork there is no surge pod, because a second pod on a node could not bind the node's
    ports.
    */}}
    rollingUpdate: {{ .Values.hostNetwork | ternary "{maxUnavailable: 1, maxSurge: 0}" "{maxUnavailable: 0, maxSurge: 1}" }}
  selector:
    matchLabels: {{- include "doorward.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "doorward.podLabels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "doorward.pod" (list . (include "doorward.configMap" .)) | nindent 6 }}
      priorityClassName: {{ include "doorward.priorityClass" . }}
      # The delay, the 30 seconds that an API server may wait for an answer, and 5 to spare.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 35 }}
      topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "doorward.selector" $ | nindent 12 }}
      {{- end }}
      {{- range $key := list "hostNetwork" "affinity" }}
      {{- with get $.Values $key }}{{ dict $key . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
      - {{ include "doorward.container" (list . .Values.shutdownDelaySeconds list) | indent 8 | trim }}
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "doorward.selector" . | nindent 6 }}
