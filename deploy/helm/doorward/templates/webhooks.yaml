{{- $source := .Values.certificate.source }}
{{- $isManaged := include "doorward.isManaged" . }}
{{- $ca := "" }}
{{- if eq $source "existing" }}
  {{- $secret := lookup "v1" "Secret" .Release.Namespace (include "doorward.secret" .) }}
  {{- if include "doorward.isOwn" (list . $secret) }}
    {{- fail (printf "the Secret %s is this release's own, so Helm would delete it; copy it to another name" $secret.metadata.name) }}
  {{- end }}
  {{- $ca = b64enc .Values.certificate.caBundle | default (dig "data" "ca.crt" "" $secret) }}
  {{- if .Values.webhooks.enabled }}{{ $_ := required "give certificate.caBundle, or a ca.crt in the existing Secret" $ca }}{{ end }}
{{- end }}
{{- if .Values.webhooks.enabled }}
{{- /* After a change of the name, Argo CD keeps the earlier configurations until the new pods are ready. */}}
{{- $annotations := dict "argocd.argoproj.io/sync-options" "PruneLast=true" }}
{{- if not $isManaged }}
  {{- /* A later sync wave makes Argo CD apply printed webhooks only once the Deployment is healthy. */}}
  {{- $_ := set $annotations "argocd.argoproj.io/sync-wave" "1" }}
{{- end }}
{{- if eq $source "cert-manager" }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "doorward.name" .)) }}
{{- end }}
{{- range $key, $value := .Values.webhooks.annotations }}{{ $_ := set $annotations $key (toString $value) }}{{ end }}
{{- range $phase, $kind := dict "mutate" "MutatingWebhookConfiguration" "validate" "ValidatingWebhookConfiguration" }}
{{- range (include "doorward.liveConfigurations" (list $ $kind) | fromJson).items }}
  {{- /* Helm removes only the webhooks that it wrote, so nobody would keep the server's current. */}}
  {{- if and (not $isManaged) (contains ".managed.doorward" (toJson .webhooks)) }}
    {{- fail (printf "the %s %s holds managed webhooks; delete it before you switch to the value registration" $kind .metadata.name) }}
  {{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "doorward.webhooksName" $ }}
  labels: {{- include "doorward.labels" $ | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
webhooks: {{- include (empty $isManaged | ternary "doorward.printedWebhooks" "doorward.anchor") (list $ $phase $ca $kind) | default " []" }}
{{- end }}
{{- end }}
