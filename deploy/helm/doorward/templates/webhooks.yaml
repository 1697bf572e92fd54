{{- /* The generated Secret stands here too, because the webhooks need the CA that was made for it. */ -}}
{{- $source := .Values.certificate.source }}
{{- $secret := include "doorward.secret" . }}
{{- $ca := "" }}
{{- if eq $source "existing" }}
  {{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" (lookup "v1" "Secret" .Release.Namespace $secret) }}
  {{- if eq $owner .Release.Name }}
    {{- fail (printf "the Secret %s is this release's own, so Helm would delete it; copy it to another name" $secret) }}
  {{- end }}
{{- end }}
{{- if eq $source "generated" }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (get $data "ca.crt") }}
  {{- $host := include "doorward.host" . }}
  {{- $authority := genCA "doorward-ca" 3650 }}
  {{- $pair := genSignedCert "doorward" nil (list $host) 3650 $authority }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $ca = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "doorward.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- else if and (eq $source "existing") .Values.webhooks.enabled }}
  {{- $ca = b64enc .Values.certificate.caBundle | default (dig "data" "ca.crt" "" (lookup "v1" "Secret" .Release.Namespace $secret)) }}
  {{- $_ := required "give certificate.caBundle, or a ca.crt in the existing Secret" $ca }}
{{- end }}
{{- if .Values.webhooks.enabled }}
{{- range $phase, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
{{- with include "doorward.webhooks" (list $ $phase $ca) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ include "doorward.name" $ }}
  labels: {{- include "doorward.labels" $ | nindent 4 }}
  {{- if eq $source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ include "doorward.name" $ }}
  {{- end }}
webhooks: {{- . }}
{{- end }}
{{- end }}
{{- end }}
