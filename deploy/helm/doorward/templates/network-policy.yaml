{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "doorward.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [doorward, doorward-audit]}
  policyTypes: [Ingress]
  ingress:
  {{- range $port := list "webhook" "admin" }}
  - ports: [{port: {{ get $.Values.ports $port }}}]
    {{- with get $.Values.networkPolicy (printf "%sFrom" $port) }}
    from: {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
