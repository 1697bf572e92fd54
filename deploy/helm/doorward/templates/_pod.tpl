{{/* What the webhook's pods, the audit's pod and the trial pod of an upgrade have in common. */}}

{{- define "doorward.podLabels" -}}
{{- /*
The webhook of kep-3633-alt covers every namespace and fails closed. This label exempts Doorward's
pods from it.
*/ -}}
{{- $spared := dict "kep-3633-alt.10h.in/ignore" "true" -}}
{{- merge (include "doorward.labels" . | fromYaml) .Values.podLabels $spared | toYaml -}}
{{- end -}}

{{/* The shared fields of the pod's spec. Takes the root context and the ConfigMap's name. */}}
{{- define "doorward.pod" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "doorward.name" $root }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $root.Values $key }}{{ dict $key . | toYaml | nindent 0 }}{{ end }}
{{- end }}
volumes:
{{- if ne $root.Values.certificate.source "managed" }}
- name: certs
  secret: {secretName: {{ include "doorward.secret" $root }}}
{{- end }}
- name: config
  configMap: {name: {{ last . }}}
{{- with $root.Values.extraVolumes }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}

{{/* The container without its probes. Takes the root context, the shutdown delay and further flags. */}}
{{- define "doorward.container" -}}
{{- $values := (first .).Values -}}
name: doorward
image: {{ list (printf "%s:%s" $values.image.repository ($values.image.tag | default (first .).Chart.AppVersion)) $values.image.digest | compact | join "@" | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args:
- --listen=:{{ $values.ports.webhook }}
- --admin-listen=:{{ $values.ports.admin }}
{{- if eq $values.certificate.source "managed" }}
- --managed-certificate={{ include "doorward.host" (first .) }}
{{- else }}
- --tls-cert=/certs/tls.crt
- --tls-key=/certs/tls.key
{{- end }}
- --config=/etc/doorward/doorward.yaml
- --shutdown-delay={{ index . 1 }}
- --log-format={{ $values.log.format }}
- --log-level={{ $values.log.level }}
{{- with last . }}{{ toYaml . | nindent 0 }}{{ end }}
{{- with $values.extraArgs }}{{ toYaml . | nindent 0 }}{{ end }}
{{- with $values.extraEnv }}
env: {{- toYaml . | nindent 0 }}
{{- end }}
ports:
- {name: webhook, containerPort: {{ $values.ports.webhook }}}
- {name: admin, containerPort: {{ $values.ports.admin }}}
resources: {{- toYaml $values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
{{- if ne $values.certificate.source "managed" }}
- {name: certs, mountPath: /certs, readOnly: true}
{{- end }}
- {name: config, mountPath: /etc/doorward, readOnly: true}
{{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}
