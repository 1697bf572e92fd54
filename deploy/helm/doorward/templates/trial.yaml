{{- /*
Only the server can tell whether its configuration loads, so an upgrade first starts one trial pod
that gets no calls. If that pod fails, Helm stops before it has changed anything.

The trial is skipped if there is no earlier Deployment, because the pod needs that revision's
service account. It is skipped if the webhooks are disabled, so that a failing trial cannot block
switching them off. And it is skipped if they get another name: `helm uninstall` removes only what the
last revision lists, even if that revision failed its trial, and would leave the earlier ones behind.
*/ -}}
{{- $isWanted := and .Values.webhooks.enabled .Values.upgradeTrial }}
{{- range (include "doorward.liveConfigurations" (list . "ValidatingWebhookConfiguration") | fromJson).items }}
  {{- $isWanted = and $isWanted (eq .metadata.name (include "doorward.webhooksName" $)) }}
{{- end }}
{{- if and $isWanted (lookup "apps/v1" "Deployment" .Release.Namespace (include "doorward.name" .)) }}
{{- $name := printf "%s-trial" (include "doorward.name" .) }}
{{- /* A different name label keeps the pod out of the Service and the disruption budget. */}}
{{- $labels := set (include "doorward.podLabels" . | fromYaml) "app.kubernetes.io/name" "doorward-trial" }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- if .Values.config.policy_config_maps }}
{{- /* The earlier revision may not have read ConfigMaps. */}}
{{- $rule := dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "list" "watch") }}
{{- include "doorward.role" (list . $name .Release.Namespace (list $rule) (list (include "doorward.name" .)) $first) }}
{{- end }}
{{- with include "doorward.formatReads" (include "doorward.formats" . | fromJsonArray) | fromJsonArray }}
{{- /* Nor may it have followed these formats. */}}
{{- include "doorward.role" (list $ $name "" . (list (include "doorward.name" $)) $first) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations: {{- toYaml $first | nindent 4 }}
data: {{- include "doorward.files" . | nindent 2 }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-output-log-policy" "hook-failed") $hook .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- include "doorward.pod" (list . $name) | nindent 2 }}
  restartPolicy: Never
  {{- with .Values.priorityClassName }}
  priorityClassName: {{ . }}
  {{- end }}
  {{- /*
  The trial pod has neither hostNetwork nor anti-affinity, so that it fits on a node that already
  has a replica.
  */}}
  {{- with omit (.Values.affinity | default dict) "podAntiAffinity" }}
  affinity: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
  - {{ include "doorward.container" (list . 0 (list "--trial")) | indent 4 | trim }}
    startupProbe:
      httpGet: {path: /readyz, port: admin}
      periodSeconds: 1
      failureThreshold: 3600
    # This probe begins once the server is ready, and fails on purpose. The kubelet then sends
    # SIGTERM, the server exits 0, and the pod has succeeded.
    livenessProbe:
      httpGet: {path: /end-of-trial, port: admin}
      periodSeconds: 1
      failureThreshold: 1
{{- end }}
