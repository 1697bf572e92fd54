apiVersion: v1
kind: Service
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  selector: {{- include "doorward.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
  - {name: admin, port: {{ .Values.ports.admin }}, targetPort: admin}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "doorward.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "doorward.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    {{- if .Values.audit.enabled }}
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [doorward, doorward-audit]}
    {{- else }}
    matchLabels: {{- include "doorward.selector" . | nindent 6 }}
    {{- end }}
  endpoints:
  - {port: admin, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
