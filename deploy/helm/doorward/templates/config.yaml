{{- $own := dict "state" (dict "in_cluster" true) "policy_files" (list "policies.json") "registration" (dict "namespace" .Release.Namespace) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "doorward.metadata" . | nindent 2 }}
data:
  doorward.yaml: | {{- mergeOverwrite (deepCopy .Values.config) $own | toYaml | nindent 4 }}
  policies.json: | {{- include "doorward.documents" . | fromJson | toPrettyJson | nindent 4 }}
