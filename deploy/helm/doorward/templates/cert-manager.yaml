{{- if eq .Values.certificate.source "cert-manager" }}
{{- $name := include "doorward.name" . }}
{{- if not .Values.certificate.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-root, namespace: {{ .Release.Namespace | quote }}}
spec:
  selfSigned: {}
---
# A lasting CA, so that renewing the server's certificate never changes the webhooks' caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}-ca, namespace: {{ .Release.Namespace | quote }}}
spec:
  isCA: true
  commonName: doorward-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  dnsNames: [{{ include "doorward.host" . }}]
  secretName: {{ include "doorward.secret" . }}
  privateKey: {algorithm: ECDSA}
  issuerRef: {{- .Values.certificate.issuerRef | default (dict "name" $name) | toYaml | nindent 4 }}
{{- end }}
