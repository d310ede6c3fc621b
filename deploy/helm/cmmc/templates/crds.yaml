{{- /* Helm never upgrades what is in crds/, so they are templates. Deleting one would delete every resource of its kind. */}}
{{- if .Values.crds.install }}
{{- range list "mergerevisions" "mergesources" "mergetargets" }}
{{- $crd := $.Files.Get (printf "files/%s.yaml" .) | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
