{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "doorward.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "doorward.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
{{- $alerts := .Files.Get "alerts.yaml" }}
{{- if .Values.serviceMonitor.enabled }}
  {{- /* The replicas of another release must not hide that this one's are gone. */}}
  {{- $own := printf "doorward_ready{namespace=%q, job=%q}" .Release.Namespace (include "doorward.name" .) }}
  {{- $alerts = replace "absent(doorward_ready" (printf "absent(%s" $own) $alerts }}
{{- end }}
{{- $groups := (fromYaml $alerts).groups }}
spec:
  groups: {{- .Values.audit.enabled | ternary $groups (initial $groups) | toYaml | nindent 2 }}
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
