{{- include "doorward.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "doorward.configMap" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "doorward.labels" . | nindent 4 }}
  annotations:
    # Once it is outdated, Argo CD keeps it until the new pods are ready.
    argocd.argoproj.io/sync-options: PruneLast=true
data: {{- include "doorward.files" . | nindent 2 }}
{{- range $name, $earlier := include "doorward.earlierConfigMaps" . | fromJson }}
---
# Pods of an earlier revision mount this, and Helm would delete it if it were left out.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "doorward.labels" $ | nindent 4 }}
  {{- with $earlier.owners }}
  # Helm loses track of objects after a failed upgrade. The garbage collector then removes this one.
  ownerReferences: {{- toYaml . | nindent 2 }}
  {{- end }}
data: {{- toYaml $earlier.data | nindent 2 }}
{{- end }}
