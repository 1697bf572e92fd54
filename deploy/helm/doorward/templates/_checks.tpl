{{/* Stops at values that would block writes, or drop a policy or a permission in silence. */}}
{{- define "doorward.check" -}}
{{- if not (kindIs "slice" .Values.config.enable) -}}
  {{- $names := include "doorward.builtIns" . | fromYaml | keys | sortAlpha | join ", " -}}
  {{- fail (printf "config.enable is required. List the built-in policies that you use, or give [] for none. They are: %s" $names) -}}
{{- end -}}
{{- if eq .Values.certificate.source "generated" -}}
  {{- fail "certificate.source: generated has become managed, the default. Remove the value, and upgrade with --reset-then-reuse-values in place of --reuse-values. CHANGELOG.md has the steps" -}}
{{- end -}}
{{- if not (has .Values.certificate.source (list "managed" "cert-manager" "existing")) -}}
  {{- fail "certificate.source must be managed, cert-manager or existing" -}}
{{- end -}}
{{- if not (include "doorward.isManaged" .) -}}
  {{- include "doorward.checkPrinted" . -}}
{{- else if not (dig "registration" "managed" true .Values.config) -}}
  {{- fail "config.registration.managed is false, so give the output of doorward webhooks --rbac as the value registration" -}}
{{- end -}}
{{- if and .Values.config.policy_reports (not .Values.audit.enabled) -}}
  {{- fail "config.policy_reports needs audit.enabled, since the audit's pod writes the reports" -}}
{{- end -}}
{{- /* Only a real install sees the cluster. Helm's default namespace is seldom meant. */ -}}
{{- $excluded := dig "registration" "exclude_namespaces" list .Values.config -}}
{{- if and .Release.IsInstall (eq .Release.Namespace "default") (not (has "default" $excluded)) (lookup "v1" "Namespace" "" "default") -}}
  {{- fail "no policy judges Doorward's own namespace, so give it one with --namespace. If default is meant, list it in config.registration.exclude_namespaces" -}}
{{- end -}}
{{- include "doorward.checkRename" . -}}
{{- include "doorward.checkKeptReads" . -}}
{{- if not (or .Values.rbac.rules .Values.registration) -}}
  {{- range (include "doorward.documents" . | fromJson).items -}}
    {{- if or (dig "spec" "paramKind" "" .) (regexMatch "\\bresource\\.(Get|List)\\(" (toJson .spec)) -}}
      {{- fail (printf "policies: %v looks up objects, and without the permission it would deny every write that it matches. Put the rules that this command prints into rbac.rules: doorward webhooks --rbac --policies PATH" (dig "metadata" "name" .kind .)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A change of webhooks.name runs no trial, so nothing else about the pods may change with it. */}}
{{- define "doorward.checkRename" -}}
{{- $name := include "doorward.webhooksName" . -}}
{{- $isRenamed := false -}}
{{- range (include "doorward.liveConfigurations" (list . "ValidatingWebhookConfiguration") | fromJson).items -}}
  {{- $isRenamed = or $isRenamed (ne .metadata.name $name) -}}
{{- end -}}
{{- with and $isRenamed .Values.webhooks.enabled (lookup "apps/v1" "Deployment" .Release.Namespace (include "doorward.name" .)) -}}
  {{- $earlier := (lookup "v1" "ConfigMap" $.Release.Namespace (include "doorward.mounted" .)).data | default dict -}}
  {{- $files := include "doorward.files" $ | fromYaml -}}
  {{- $settings := list -}}
  {{- range list $earlier $files -}}
    {{- $config := get . "doorward.yaml" | fromYaml -}}
    {{- $settings = append $settings (set $config "registration" (omit ($config.registration | default dict) "name") | toJson) -}}
  {{- end -}}
  {{- $image := (include "doorward.container" (list $ 0 list) | fromYaml).image -}}
  {{- $hasSameFiles := and (eq (first $settings) (last $settings)) (eq (get $earlier "policies.json" | trim) (get $files "policies.json" | trim)) -}}
  {{- if not (and $hasSameFiles (eq $image (first .spec.template.spec.containers).image)) -}}
    {{- fail "change webhooks.name in an upgrade of its own, with the same image, config and policies" -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* With printed webhooks, the server cannot register a CA or a token of its own. */}}
{{- define "doorward.checkPrinted" -}}
{{- if eq .Values.certificate.source "managed" -}}
  {{- fail "registration: the server cannot write its own CA into printed webhooks. Set certificate.source to cert-manager or existing, or leave registration out" -}}
{{- end -}}
{{- if without (include "doorward.formats" . | fromJsonArray) "kubernetes" -}}
  {{- fail "registration: printed webhooks do not follow config.policy_objects, so those policies would judge nothing. Leave registration out" -}}
{{- end -}}
{{- $hasCallers := dig "auth" "anonymous" false .Values.config -}}
{{- range .Values.extraEnv }}{{ $hasCallers = or $hasCallers (hasPrefix "DOORWARD__AUTH" .name) }}{{ end -}}
{{- range .Values.extraArgs }}{{ $hasCallers = or $hasCallers (hasPrefix "--client-ca" .) }}{{ end -}}
{{- if not $hasCallers -}}
  {{- fail "registration: printed webhooks carry no token, and the server answers no anonymous caller. Leave registration out, or give DOORWARD__AUTH__TOKENS in extraEnv or --client-ca in extraArgs. If only the API server can reach the pods, set config.auth.anonymous" -}}
{{- end -}}
{{- end -}}

{{/*
If a revision that still has pods does not say what they read, the roles in the cluster are all that
is known of it. Nothing may go from those.
*/}}
{{- define "doorward.checkKeptReads" -}}
{{- $isUnknown := false -}}
{{- range include "doorward.earlierConfigMaps" . | fromJson }}{{ $isUnknown = or $isUnknown (not (hasKey .data "reads.json")) }}{{ end -}}
{{- if $isUnknown -}}
  {{- $name := include "doorward.name" . -}}
  {{- $reads := include "doorward.reads" . | fromJsonArray -}}
  {{- $lacking := dict -}}
  {{- $roles := list (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $name) -}}
  {{- range (lookup "rbac.authorization.k8s.io/v1" "Role" "" "").items -}}
    {{- if and (eq .metadata.name $name) (include "doorward.isOwn" (list $ .)) }}{{ $roles = append $roles . }}{{ end -}}
  {{- end -}}
  {{- $rules := list -}}
  {{- range compact $roles }}{{ $rules = concat $rules (include "doorward.uncovered" (list . $reads) | fromJsonArray) }}{{ end -}}
  {{- with $rules }}{{ $_ := set $lacking "rbac" (dict "rules" (concat $.Values.rbac.rules .)) }}{{ end -}}
  {{- with and .Values.audit.enabled (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-audit" $name)) -}}
    {{- with include "doorward.uncovered" (list . (concat $reads (include "doorward.auditReads" $ | fromJsonArray))) | fromJsonArray -}}
      {{- $_ := set $lacking "audit" (dict "rules" (concat $.Values.audit.rules (uniq .))) -}}
    {{- end -}}
  {{- end -}}
  {{- with $lacking -}}
    {{- fail (printf "this upgrade would take permissions from pods that are running. Add these values: %s" (toJson .)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
