{{/* The documents in .Values.policies, as a List in JSON. */}}
{{- define "doorward.documents" -}}
{{- include "doorward.objects" (list "policies" .Values.policies) -}}
{{- end -}}

{{/* Objects and YAML texts, as one List in JSON. Takes the value's name and the items. */}}
{{- define "doorward.objects" -}}
{{- $value := first . }}{{ $given := list -}}
{{- range $index, $item := last . -}}
  {{- if kindIs "string" $item -}}
    {{- $isEmpty := true -}}
    {{- range regexSplit "(?m)^---.*$" $item -1 -}}
      {{- $document := fromYaml . -}}
      {{- with $document.Error }}{{ fail (printf "%s[%d]: %s" $value $index .) }}{{ end -}}
      {{- $given = append $given $document -}}
      {{- if and $document (or $document.items (not (hasKey $document "items"))) }}{{ $isEmpty = false }}{{ end -}}
    {{- end -}}
    {{- if $isEmpty }}{{ fail (printf "%s[%d] is empty, as a failed export leaves a file; if that is meant, leave it out" $value $index) }}{{ end -}}
  {{- else -}}
    {{- $given = append $given $item -}}
  {{- end -}}
{{- end -}}
{{- $documents := list -}}
{{- range compact $given -}}
  {{- $documents = concat $documents (hasKey . "items" | ternary (.items | default list) (list .)) -}}
{{- end -}}
{{- dict "apiVersion" "v1" "kind" "List" "items" $documents | toJson -}}
{{- end -}}
