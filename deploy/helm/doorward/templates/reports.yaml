{{- if .Values.config.policy_reports }}
{{- $name := include "doorward.name" . }}
{{- /* The reports name this role as their owner, so the garbage collector deletes them with it. */}}
{{- $owner := printf "%s-reports" $name }}
{{- $writes := list "list" "create" "update" "delete" }}
{{- $rules := list
  (dict "apiGroups" (list "wgpolicyk8s.io") "resources" (list "clusterpolicyreports" "policyreports") "verbs" $writes)
  (dict "apiGroups" (list "openreports.io") "resources" (list "clusterreports" "reports") "verbs" $writes)
  (dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "clusterroles") "resourceNames" (list $owner) "verbs" (list "list")) }}
{{- include "doorward.role" (list . $owner "" $rules (list (printf "%s-audit" $name)) dict) }}
---
# Whoever may view a namespace may read its reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view-reports
  labels: {{- include "doorward.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [wgpolicyk8s.io], resources: [policyreports], verbs: [get, list, watch]}
- {apiGroups: [openreports.io], resources: [reports], verbs: [get, list, watch]}
{{- end }}
