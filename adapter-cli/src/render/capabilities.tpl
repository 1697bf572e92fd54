{{- define "doorward.capabilities" }}
  {{- $_ := set .scope "Capabilities" .capabilities }}
  {{- range .scope.Subcharts }}
    {{- include "doorward.capabilities" (dict "scope" . "capabilities" $.capabilities) }}
  {{- end }}
{{- end }}
{{- $all := .Capabilities.APIVersions }}
{{- $served := slice $all (sub (len $all) COUNT) }}
{{- $version := .Capabilities.KubeVersion.Version }}
{{- $kube := dict "Version" $version "GitVersion" $version "String" $version "Major" .Capabilities.KubeVersion.Major "Minor" .Capabilities.KubeVersion.Minor }}
{{- $capabilities := dict "APIVersions" $served "KubeVersion" $kube "HelmVersion" .Capabilities.HelmVersion }}
{{- include "doorward.capabilities" (dict "scope" . "capabilities" $capabilities) }}
