{{- $name := include "doorward.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "doorward.metadata" . | nindent 2 }}
{{- /*
Pods of earlier revisions keep their permissions. Otherwise their lookups would fail, and they would
deny requests.
*/}}
{{- $reads := include "doorward.reads" . | fromJsonArray }}
{{- range include "doorward.earlierConfigMaps" . | fromJson }}
  {{- range get .data "reads.json" | default "[]" | fromJsonArray }}
    {{- /* A file that was broken by hand gives a text, and must not stop the upgrade that replaces it. */}}
    {{- if and (kindIs "map" .) (not (has "update" .verbs)) (not (has "create" .verbs)) }}
      {{- /* A Role cannot be kept in a namespace that has been deleted since. */}}
      {{- if or (not .namespace) (lookup "rbac.authorization.k8s.io/v1" "Role" .namespace $name) }}
        {{- $reads = append $reads . }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- /* The namespace "" stands for the whole cluster. */}}
{{- $roles := dict }}
{{- range $reads }}
  {{- $namespace := .namespace | default "" }}
  {{- $_ := set $roles $namespace (append (get $roles $namespace | default list) (omit . "namespace") | uniq) }}
{{- end }}
{{- $readers := .Values.audit.enabled | ternary (list $name (printf "%s-audit" $name)) (list $name) }}
{{- range $namespace, $rules := $roles }}
{{- include "doorward.role" (list $ $name $namespace $rules $readers dict) }}
{{- end }}
{{- $keeping := list "list" "watch" "update" }}
{{- $own := list }}
{{- if .Values.config.policy_config_maps }}
{{- $own = append $own (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create")) }}
{{- $own = append $own (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (include "doorward.lastGood" .)) "verbs" (list "update")) }}
{{- end }}
{{- if include "doorward.followsObjects" . }}
{{- $own = append $own (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (include "doorward.lastGoodObjects" .)) "verbs" (list "update")) }}
{{- /* An Event about a policy object goes into that object's namespace. */}}
{{- $events := dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create") }}
{{- include "doorward.role" (list . (printf "%s-events" $name) "" (list $events) (list $name) dict) }}
{{- end }}
{{- if include "doorward.isManaged" . }}
{{- $own = append $own (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (include "doorward.identity" .)) "verbs" $keeping) }}
{{- $own = append $own (dict "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list $name) "verbs" (list "list" "watch")) }}
{{- $rule := dict "apiGroups" (list "admissionregistration.k8s.io") "verbs" $keeping }}
{{- $_ := set $rule "resources" (list "mutatingwebhookconfigurations" "validatingwebhookconfigurations") }}
{{- $names := list (include "doorward.webhooksName" .) }}
{{- range include "doorward.earlierConfigMaps" . | fromJson }}
  {{- $names = append $names (get .data "doorward.yaml" | fromYaml | dig "registration" "name" "") }}
{{- end }}
{{- $_ := set $rule "resourceNames" (compact $names | uniq) }}
{{- include "doorward.role" (list . (printf "%s-webhooks" $name) "" (list $rule) (list $name) dict) }}
{{- end }}
{{- with $own }}
{{- include "doorward.role" (list $ (printf "%s-own" $name) $.Release.Namespace . (list $name) dict) }}
{{- end }}

{{- /*
A role and its binding. Takes the root context, the name, the namespace, the rules, the service
accounts and the annotations.
*/}}
{{- define "doorward.role" }}
{{- $root := index . 0 }}{{ $name := index . 1 }}
{{- $kind := empty (index . 2) | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "doorward.labels" $root | fromYaml) }}
{{- with index . 2 }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with index . 5 }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
{{- range index . 3 }}
- {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
{{- range index . 4 }}
- {kind: ServiceAccount, namespace: {{ $root.Release.Namespace | quote }}, name: {{ . }}}
{{- end }}
{{- end }}
