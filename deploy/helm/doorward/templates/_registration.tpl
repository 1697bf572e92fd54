{{/*
The two ways of registering. By default the server writes its own webhooks beside an anchor. With the
value `registration`, the chart takes those that `doorward webhooks` printed.
*/}}

{{/* Not empty if the server keeps its own webhooks current. */}}
{{- define "doorward.isManaged" -}}
{{- if or (not .Values.registration) (dig "registration" "managed" false .Values.config) }}true{{ end -}}
{{- end -}}

{{/* The objects in .Values.registration, which `doorward webhooks` printed, as a List in JSON. */}}
{{- define "doorward.printed" -}}
{{- include "doorward.objects" (list "registration" (compact (list .Values.registration))) -}}
{{- end -}}

{{/* How the API server reaches a route. Takes the root context, the path and the CA in base64. */}}
{{- define "doorward.clientConfig" -}}
{{- $root := index . 0 -}}
{{- $service := dict "namespace" $root.Release.Namespace "name" (include "doorward.name" $root) "port" $root.Values.service.port "path" (index . 1) -}}
{{- $client := dict "service" $service -}}
{{- with index . 2 }}{{ $_ := set $client "caBundle" . }}{{ end -}}
{{- toJson $client -}}
{{- end -}}

{{/* The printed webhooks of one phase. Takes the root context, the phase and the CA in base64. */}}
{{- define "doorward.printedWebhooks" -}}
{{- $root := index . 0 }}{{ $phase := index . 1 }}{{ $ca := index . 2 -}}
{{- range (include "doorward.printed" $root | fromJson).items -}}
{{- range .webhooks -}}
{{- if hasPrefix "anchor." .name -}}
  {{- fail "registration: it was printed with registration.managed, so it has no webhooks; set config.registration.managed too" -}}
{{- end -}}
{{- if hasSuffix (printf ".%s.doorward" $phase) .name -}}
  {{- /* Doorward ends each selector with the requirement that names its own namespace. */ -}}
  {{- $own := dig "namespaceSelector" "matchExpressions" (list dict) . | last -}}
  {{- /* A webhook that covered Doorward's own pods would keep them from ever starting again. */ -}}
  {{- if not (has $root.Release.Namespace ($own.values | default list)) -}}
    {{- fail (printf "registration: the webhook %s was printed for another namespace; give doorward webhooks --namespace %s" .name $root.Release.Namespace) -}}
  {{- end -}}
  {{- $address := .clientConfig.url | default (dig "service" "path" "" .clientConfig) -}}
  {{- $path := regexReplaceAll (printf "^.*(/%s/)" $phase) $address "${1}" }}
- {{ set . "clientConfig" (include "doorward.clientConfig" (list $root $path $ca) | fromJson) | toJson }}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/*
This release's webhook configurations of one kind in the cluster, as a List in JSON. Takes the root
context and the kind. `helm template` cannot see the cluster, so there the list is empty.
*/}}
{{- define "doorward.liveConfigurations" -}}
{{- $root := first . }}{{ $own := list -}}
{{- range (lookup "admissionregistration.k8s.io/v1" (last .) "" "").items -}}
  {{- if include "doorward.isOwn" (list $root .) }}{{ $own = append $own . }}{{ end -}}
{{- end -}}
{{- dict "items" $own | toJson -}}
{{- end -}}

{{/*
The webhook without rules from which the server takes its address. Takes the root context, the phase,
the CA in base64 and the configuration's kind.
*/}}
{{- define "doorward.anchor" -}}
{{- $root := index . 0 }}{{ $phase := index . 1 -}}
{{- /*
Helm is about to remove the printed webhooks, and those in a configuration of another name. They stay
here until the server takes them over, so that no write goes unjudged.
*/ -}}
{{- $kept := list -}}
{{- range (include "doorward.liveConfigurations" (list $root (index . 3)) | fromJson).items -}}
  {{- $isRenamed := ne .metadata.name (include "doorward.webhooksName" $root) -}}
  {{- range .webhooks -}}
    {{- $name := $isRenamed | ternary (replace ".managed.doorward" ".doorward" .name) .name -}}
    {{- if and .rules (hasSuffix (printf ".%s.doorward" $phase) $name) (not (has $name $kept)) -}}
      {{- $kept = append $kept $name }}
- {{ set . "name" $name | toJson }}
    {{- end -}}
  {{- end -}}
{{- end }}
- name: anchor.{{ $phase }}.managed.doorward
  clientConfig: {{ include "doorward.clientConfig" (list $root (printf "/%s/anchor" $phase) (index . 2)) }}
  namespaceSelector: {}
  objectSelector: {}
  failurePolicy: Ignore
  timeoutSeconds: 5
  sideEffects: None
  admissionReviewVersions: [v1, v1beta1]
  {{- if eq $phase "mutate" }}
  reinvocationPolicy: Never
  {{- end }}
{{- end -}}
