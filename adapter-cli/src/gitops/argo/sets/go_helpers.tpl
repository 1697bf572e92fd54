{{/* Takes a strictness, a value and keys. Fails where Argo CD's lookup would, or prints "ok". */}}
{{- define "check" -}}
  {{- $isStrict := first . -}}
  {{- $value := index . 1 -}}
  {{- $isNull := false -}}
  {{- range $key := slice . 2 -}}
    {{- if $isNull -}}
      {{- fail "a lookup in null" -}}
    {{- else if and (typeIs "map[string]interface {}" $value) (hasKey $value $key) -}}
      {{- $value = index $value $key -}}
      {{- $isNull = kindIs "invalid" $value -}}
    {{- else if and $isStrict (has (kindOf $value) (list "map" "invalid")) -}}
      {{- /* hasKey refuses the other kinds of maps, such as the result of split. */ -}}
      {{- $isFound := false -}}
      {{- range $name, $_ := $value -}}{{- $isFound = or $isFound (eq $name $key) -}}{{- end -}}
      {{- if not $isFound -}}{{- fail (printf "%s<%s>" "absent" $key) -}}{{- end -}}
      {{- $value = "" -}}
    {{- else -}}
      {{- $value = "" -}}
    {{- end -}}
  {{- end -}}
  ok
{{- end -}}

{{/* Gives a name with only the characters and the length that a DNS name may have. */}}
{{- define "normalize" -}}
  {{- regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trunc 253 | trimAll ".-" -}}
{{- end -}}

{{/* Takes a list of an optional length, whether to cut between words, and a name. */}}
{{- define "slugify" -}}
  {{- $length := 50 -}}
  {{- $keepsWords := true -}}
  {{- if gt (len .) 1 -}}{{- $length = first . -}}{{- end -}}
  {{- if gt (len .) 2 -}}{{- $keepsWords = index . 1 -}}{{- end -}}
  {{- $slug := include "normalize" (last .) -}}
  {{- if not $keepsWords -}}{{- $slug = trunc $length $slug -}}{{- end -}}
  {{- $slug = regexReplaceAll "[.-]+" $slug "-" | trimAll "-" -}}
  {{- if and $keepsWords (gt $length 0) (gt (len $slug) $length) -}}
    {{- $slug = regexReplaceAll "-[^-]*$" (trunc (int (add1 $length)) $slug) "" | trunc $length -}}
  {{- end -}}
  {{- $slug -}}
{{- end -}}

{{/* Gives the result of fromYaml or fromYamlArray as JSON, and fails if it is their error. */}}
{{- define "parsed" -}}
  {{- $json := mustToJson . -}}
  {{- if regexMatch `^(\{"Error":|\[)"error (converting|unmarshaling) ` $json -}}
    {{- fail "malformed YAML" -}}
  {{- end -}}
  {{- $json -}}
{{- end -}}
