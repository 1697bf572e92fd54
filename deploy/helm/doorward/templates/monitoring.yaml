{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "doorward.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "doorward.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "doorward.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "doorward.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  doorward.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
