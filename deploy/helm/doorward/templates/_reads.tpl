{{/* What the pods may read. A read is a rule of a role, with the `namespace` in which it counts. */}}

{{/* The resources that each built-in policy judges or looks up, beyond Kubernetes' own. */}}
{{- define "doorward.builtIns" -}}
affinity-label-keys: {}
azure-zones: {}
kubedirector-app: {apiGroups: [kubedirector.hpe.com], resources: [kubedirectorapps, kubedirectorclusters]}
pod-decoration: {apiGroups: [apps.kusionstack.io], resources: [poddecorations]}
pod-security: {}
pod-unavailable-budget: {apiGroups: [policy.kruise.io], resources: [podunavailablebudgets]}
{{- end -}}

{{/* The reads of this revision, as a list in JSON. */}}
{{- define "doorward.reads" -}}
{{- $following := list "list" "watch" -}}
{{- $reads := list (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" $following) -}}
{{- range $name, $read := include "doorward.builtIns" . | fromYaml -}}
  {{- if and $read (has $name ($.Values.config.enable | default list)) }}{{ $reads = append $reads (set $read "verbs" (list "list")) }}{{ end -}}
{{- end -}}
{{- if .Values.config.policy_config_maps -}}
  {{- $reads = append $reads (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" $following "namespace" .Release.Namespace) -}}
{{- end -}}
{{- if include "doorward.followsObjects" . -}}
  {{- $reads = concat $reads (include "doorward.formatReads" (include "doorward.formats" . | fromJsonArray) | fromJsonArray) -}}
  {{- $record := list (include "doorward.lastGoodObjects" .) -}}
  {{- $reads = append $reads (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" $record "verbs" (list "list") "namespace" .Release.Namespace) -}}
{{- end -}}
{{- /* A merge into a custom resource needs its schema. */ -}}
{{- range (include "doorward.documents" . | fromJson).items -}}
  {{- range dig "spec" "mutations" list . -}}
    {{- if .applyConfiguration -}}
      {{- $reads = append $reads (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "verbs" $following) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $object := (include "doorward.printed" . | fromJson).items -}}
  {{- range $object.rules -}}
    {{- /* The rules for the server's own objects stand apart, since the audit's pod shares the reads. */ -}}
    {{- if not (or .resourceNames (has "create" .verbs)) -}}
      {{- $reads = append $reads (set . "namespace" ($object.metadata.namespace | default "")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- concat $reads .Values.rbac.rules | uniq | toJson -}}
{{- end -}}

{{/* What the audit's pod may list besides, as a list in JSON. */}}
{{- define "doorward.auditReads" -}}
{{- $reads := list
  (dict "apiGroups" (list "") "resources" (list "namespaces" "persistentvolumeclaims" "pods" "replicationcontrollers" "services"))
  (dict "apiGroups" (list "apps") "resources" (list "daemonsets" "deployments" "replicasets" "statefulsets"))
  (dict "apiGroups" (list "batch") "resources" (list "cronjobs" "jobs"))
  (dict "apiGroups" (list "networking.k8s.io") "resources" (list "ingresses")) -}}
{{- $rules := include "doorward.formatReads" (list "kubernetes") | fromJsonArray -}}
{{- range concat $reads .Values.audit.rules }}{{ $rules = append $rules (merge (dict "verbs" (list "list")) .) }}{{ end -}}
{{- toJson $rules -}}
{{- end -}}

{{/*
The reads of a role that other reads do not cover, as a list in JSON. Takes the role and those reads.
*/}}
{{- define "doorward.uncovered" -}}
{{- $role := first . }}{{ $reads := last . }}{{ $lacking := list -}}
{{- $namespace := $role.metadata.namespace | default "" -}}
{{- range $rule := $role.rules -}}
  {{- $isCovered := true -}}
  {{- range $group := $rule.apiGroups }}{{ range $resource := $rule.resources }}{{ range $verb := $rule.verbs -}}
    {{- $isGranted := false -}}
    {{- range $reads -}}
      {{- $hasResource := and (or (has $group .apiGroups) (has "*" .apiGroups)) (or (has $resource .resources) (has "*" .resources)) -}}
      {{- if and $hasResource (has $verb .verbs) (has (.namespace | default "") (list "" $namespace)) }}{{ $isGranted = true }}{{ end -}}
    {{- end -}}
    {{- $isCovered = and $isCovered $isGranted -}}
  {{- end }}{{ end }}{{ end -}}
  {{- if not $isCovered }}{{ $lacking = append $lacking (empty $namespace | ternary $rule (merge (dict "namespace" $namespace) $rule)) }}{{ end -}}
{{- end -}}
{{- toJson $lacking -}}
{{- end -}}
