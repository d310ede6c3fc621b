{{- if .Values.prometheus.enabled }}
{{- range list "service-monitor" "alerts" }}
{{- $runbook := printf "%s/runbook.md" ($.Values.prometheus.manualUrl | default "docs" | trimSuffix "/") }}
{{- $object := $.Files.Get (printf "files/%s.yaml" .) | replace "docs/runbook.md" $runbook | fromYaml }}
{{- $_ := set $object.metadata "name" (printf "%s-%s" $.Release.Name $object.metadata.name) }}
{{- $_ = set $object.metadata "namespace" $.Release.Namespace }}
{{- $_ = merge $object.metadata.labels $.Values.prometheus.labels }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
