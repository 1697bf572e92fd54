{{/* What the setting policy_objects needs. */}}

{{/* Not empty if the setting is given. Even `{}` turns it on. */}}
{{- define "doorward.followsObjects" -}}
{{- if kindIs "map" .Values.config.policy_objects }}true{{ end -}}
{{- end -}}

{{/* The formats that the server follows, as a list in JSON. */}}
{{- define "doorward.formats" -}}
{{- if include "doorward.followsObjects" . -}}
{{- dig "formats" (list "kyverno" "gatekeeper" "kubernetes") .Values.config.policy_objects | toJson -}}
{{- else -}}
[]
{{- end -}}
{{- end -}}

{{/* The ConfigMap in which the replicas record the last good versions of policy objects. */}}
{{- define "doorward.lastGoodObjects" -}}
{{ include "doorward.name" . }}-last-good-objects
{{- end -}}

{{/* The resources of each format, by their API group. A merge into a custom resource needs its CRD. */}}
{{- define "doorward.formatResources" -}}
kyverno:
  kyverno.io: [clusterpolicies, policies, policyexceptions]
  policies.kyverno.io: [mutatingpolicies, namespacedmutatingpolicies, namespacedvalidatingpolicies, policyexceptions, validatingpolicies]
  apiextensions.k8s.io: [customresourcedefinitions]
gatekeeper:
  config.gatekeeper.sh: [configs]
  constraints.gatekeeper.sh: ["*"]
  mutations.gatekeeper.sh: [assign, assignimage, assignmetadata, modifyset]
  syncset.gatekeeper.sh: [syncsets]
  templates.gatekeeper.sh: [constrainttemplates]
kubernetes:
  admissionregistration.k8s.io: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
  apiextensions.k8s.io: [customresourcedefinitions]
{{- end -}}

{{/* The rules for following some formats, as a list in JSON. Takes the list of formats. */}}
{{- define "doorward.formatReads" -}}
{{- $reads := list -}}
{{- range . -}}
  {{- range $group, $resources := get (include "doorward.formatResources" . | fromYaml) . -}}
    {{- $reads = append $reads (dict "apiGroups" (list $group) "resources" $resources "verbs" (list "list" "watch")) -}}
  {{- end -}}
{{- end -}}
{{- uniq $reads | toJson -}}
{{- end -}}
