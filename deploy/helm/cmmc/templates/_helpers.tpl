{{- define "cmmc.labels" -}}
app.kubernetes.io/name: cmmc
control-plane: controller-manager
{{- end }}

{{- define "cmmc.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "cmmc.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}-controller-manager
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- /*
Takes the chart's context and a suffix, and gives <release>-<suffix> if a Service may have that name: 63 characters at
most, no dots, and a letter first. Otherwise the release's name is made to fit, and its digest keeps two releases apart.
Some clusters allow a digit first, so a Service that is already there keeps its name.
*/}}
{{- define "cmmc.serviceName" -}}
{{- $release := (first .).Release }}
{{- $name := printf "%s-%s" $release.Name (last .) }}
{{- if or (regexMatch "^[a-z][a-z0-9-]{0,62}$" $name) (lookup "v1" "Service" $release.Namespace $name) }}
{{- $name }}
{{- else }}
{{- $stem := regexReplaceAll "^([0-9])" (replace "." "-" $release.Name) "cmmc-${1}" }}
{{- $ending := printf "-%s-%s" (sha256sum $release.Name | trunc 8) (last .) }}
{{- $stem | trunc (sub 63 (len $ending) | int) | trimAll "-" }}{{ $ending }}
{{- end }}
{{- end }}

{{- /* The Secret has the Service's name, so that a certificate is never kept for another host. */}}
{{- define "cmmc.webhookName" -}}
{{ include "cmmc.serviceName" (list . "webhook") }}
{{- end }}

{{- /* A namespace's name has the same rules as a Service's. */}}
{{- define "cmmc.validatorNamespace" -}}
{{ include "cmmc.serviceName" (list . "validators") }}
{{- end }}

{{- /* Takes the chart's context, a path and the certificate's files, and gives the fields that all webhooks share. */}}
{{- define "cmmc.webhookCall" -}}
admissionReviewVersions: [v1]
failurePolicy: Ignore
timeoutSeconds: 5
sideEffects: None
clientConfig:
  service: {name: {{ include "cmmc.webhookName" (first .) }}, namespace: {{ (first .).Release.Namespace | quote }}, path: {{ index . 1 }}}
  {{- with get (last .) "ca.crt" }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}

{{- /* The sidecar. Its socket is open to any user, since only this pod has the folder. */}}
{{- define "cmmc.keyService" -}}
{{- if not .Values.secrets.enabled }}
{{- fail "sops.keys needs secrets.enabled" }}
{{- end }}
{{- $own := deepCopy (.Values.sops.keyService | default dict) }}
{{- $_ := required "sops.keys needs sops.keyService.image" $own.image }}
{{- $script := "rm -f /run/sops/socket && umask 0 && exec sops keyservice --network unix --address /run/sops/socket" }}
{{- $security := dict "runAsUser" 65532 "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- $container := mergeOverwrite (dict "name" "sops" "command" (list "sh" "-c" $script) "securityContext" $security) $own }}
{{- $_ = set $container "env" (prepend ($own.env | default list) (dict "name" "HOME" "value" "/run/sops")) }}
{{- $_ = set $container "volumeMounts" (append ($own.volumeMounts | default list) (dict "name" "sops" "mountPath" "/run/sops")) }}
{{- toJson $container }}
{{- end }}
