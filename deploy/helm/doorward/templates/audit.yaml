{{- if .Values.audit.enabled }}
{{- $name := printf "%s-audit" (include "doorward.name" .) }}
{{- /* A different name label keeps the pod out of the webhook's Service and disruption budget. */}}
{{- $selector := dict "app.kubernetes.io/name" "doorward-audit" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (deepCopy $selector) (include "doorward.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- omit $metadata "namespace" | toYaml | nindent 2 }}
rules:
{{- range include "doorward.auditReads" . | fromJsonArray }}
- {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- omit $metadata "namespace" | toYaml | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: 1
  # Two pods at once would count each violation twice.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (deepCopy $selector) (include "doorward.podLabels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- set (include "doorward.pod" (list . (include "doorward.configMap" .)) | fromYaml) "serviceAccountName" $name | toYaml | nindent 6 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      {{- with omit (.Values.affinity | default dict) "podAntiAffinity" }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
      {{- $interval := printf "--audit-interval=%d" (.Values.audit.intervalSeconds | int) }}
      {{- $flags := list $interval "--read-only" }}
      {{- if .Values.config.policy_reports }}{{ $flags = append $flags (printf "--reports-name=%s" (include "doorward.name" .)) }}{{ end }}
      {{- $container := include "doorward.container" (list . 0 $flags) | fromYaml }}
      {{- with .Values.audit.resources }}{{ $_ := set $container "resources" . }}{{ end }}
      - {{ toYaml $container | indent 8 | trim }}
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
  - {name: admin, port: {{ .Values.ports.admin }}, targetPort: admin}
{{- end }}
