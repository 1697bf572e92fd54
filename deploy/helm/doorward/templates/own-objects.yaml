{{- /*
The server fills these. The chart creates them, because RBAC cannot limit `create` to a name. They
have no data here, so every render is the same, and an upgrade leaves their content alone.
*/}}
{{- if include "doorward.isManaged" . }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "doorward.identity" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "doorward.labels" . | nindent 4 }}
{{- end }}
{{- if .Values.config.policy_config_maps }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "doorward.lastGood" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "doorward.labels" . | nindent 4 }}
{{- end }}
{{- if include "doorward.followsObjects" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "doorward.lastGoodObjects" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "doorward.labels" . | nindent 4 }}
{{- end }}
