{{/* The files that the pods of this revision mount, as the data of a ConfigMap. */}}
{{- define "doorward.files" -}}
{{- $own := dict "state" (dict "in_cluster" true) "registration" (dict "namespace" .Release.Namespace) -}}
{{- if .Values.policies }}{{ $_ := set $own "policy_files" (list "policies.json") }}{{ end -}}
{{- if include "doorward.isManaged" . -}}
  {{- $managed := dict "managed" true "name" (include "doorward.webhooksName" .) "secret" (include "doorward.identity" .) "deployment" (include "doorward.name" .) -}}
  {{- $_ := merge $own.registration $managed -}}
{{- end -}}
{{- if .Values.config.policy_config_maps }}{{ $_ := set $own "policy_config_maps" (dict "last_good" (include "doorward.lastGood" .)) }}{{ end -}}
{{- if include "doorward.followsObjects" . }}{{ $_ := set $own "policy_objects" (dict "last_good" (include "doorward.lastGoodObjects" .)) }}{{ end -}}
{{- /* `--set config.enable={}` gives a list of one empty name. */ -}}
{{- $config := set (deepCopy .Values.config) "enable" (compact (.Values.config.enable | default list)) -}}
doorward.yaml: | {{- mergeOverwrite $config $own | toYaml | nindent 2 }}
policies.json: | {{- include "doorward.documents" . | fromJson | toPrettyJson | nindent 2 }}
{{- /* The server does not read this. A later upgrade does, to keep these pods' permissions. */}}
reads.json: {{ include "doorward.reads" . | quote }}
{{- end -}}

{{/*
The ConfigMap's name. It includes a hash of the content, so an upgrade never changes the files that
earlier pods mount.
*/}}
{{- define "doorward.configMap" -}}
{{ include "doorward.name" . }}-{{ include "doorward.files" . | sha256sum | trunc 10 }}
{{- end -}}

{{/* The name of the ConfigMap that the pods of a Deployment or a ReplicaSet mount. */}}
{{- define "doorward.mounted" -}}
{{- range dig "spec" "template" "spec" "volumes" list . -}}
  {{- if eq .name "config" }}{{ dig "configMap" "name" "" . }}{{ end -}}
{{- end -}}
{{- end -}}

{{/*
The ConfigMaps of earlier revisions that still have pods, in JSON as {name: {data, owners}}. The
owners are the ReplicaSets that mount the ConfigMap. `helm template` cannot see the cluster, so
there the result is empty.
*/}}
{{- define "doorward.earlierConfigMaps" -}}
{{- $earlier := dict -}}
{{- with $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "doorward.name" .) -}}
  {{- $inUse := list (include "doorward.mounted" $deployment) -}}
  {{- $owners := dict -}}
  {{- range $set := (lookup "apps/v1" "ReplicaSet" $.Release.Namespace "").items -}}
    {{- range $set.metadata.ownerReferences -}}
      {{- if eq .uid $deployment.metadata.uid -}}
        {{- $name := include "doorward.mounted" $set -}}
        {{- $owner := merge (pick $set.metadata "name" "uid") (dict "apiVersion" "apps/v1" "kind" "ReplicaSet") -}}
        {{- $_ := set $owners $name (append (get $owners $name | default list) $owner) -}}
        {{- if or $set.spec.replicas $set.status.replicas }}{{ $inUse = append $inUse $name }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- range $name := without (compact $inUse) (include "doorward.configMap" $) | uniq -}}
    {{- $found := lookup "v1" "ConfigMap" $.Release.Namespace $name -}}
    {{- if include "doorward.isOwn" (list $ $found) -}}
      {{- $_ := set $earlier $name (dict "data" $found.data "owners" (get $owners $name)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $earlier -}}
{{- end -}}

{{/* Not empty if the object belongs to this release. Takes the root context and the object. */}}
{{- define "doorward.isOwn" -}}
{{- $release := (first .).Release -}}
{{- $annotations := dig "metadata" "annotations" dict (last .) -}}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end -}}
{{- end -}}
