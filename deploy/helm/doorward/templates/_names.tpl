{{- define "doorward.name" -}}
{{- $own := contains "doorward" .Release.Name | ternary .Release.Name (printf "%s-doorward" .Release.Name) -}}
{{- .Values.fullnameOverride | default $own | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "doorward.webhooksName" -}}
{{- .Values.webhooks.name | default (include "doorward.name" .) -}}
{{- end -}}

{{- define "doorward.selector" -}}
app.kubernetes.io/name: doorward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "doorward.labels" -}}
{{ include "doorward.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "doorward.metadata" -}}
name: {{ include "doorward.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "doorward.labels" . | nindent 2 }}
{{- end -}}

{{- define "doorward.secret" -}}
{{- if eq .Values.certificate.source "existing" -}}
{{- required "certificate.existingSecret must name a Secret" .Values.certificate.existingSecret -}}
{{- else -}}
{{- include "doorward.name" . }}-tls
{{- end -}}
{{- end -}}

{{- define "doorward.host" -}}
{{ include "doorward.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* The Secret in which the replicas keep their keys. */}}
{{- define "doorward.identity" -}}
{{ include "doorward.name" . }}-identity
{{- end -}}

{{/* The ConfigMap in which the replicas record the last good versions of policy ConfigMaps. */}}
{{- define "doorward.lastGood" -}}
{{ include "doorward.name" . }}-last-good
{{- end -}}

{{- define "doorward.priorityClass" -}}
{{- .Values.priorityClassName | default (include "doorward.name" .) -}}
{{- end -}}
