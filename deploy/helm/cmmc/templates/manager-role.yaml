{{- /* One ClusterRole, or the rules that a Role can hold in each of the namespaces. */}}
{{- $rules := list }}
{{- range (first (splitList "\n---\n" (.Files.Get "files/manager-role.yaml")) | fromYaml).rules }}
{{- $clusterWide := or (has "namespaces" .resources) (has "customresourcedefinitions" .resources) }}
{{- if not (and $.Values.namespaces $clusterWide) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- if .Values.impersonation.enabled }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "serviceaccounts") "verbs" (list "impersonate")) }}
{{- else if or .Values.secrets.enabled .Values.lockdown.enabled (.Values.remoteTargets).enabled }}
{{- fail "remoteTargets.enabled, secrets.enabled and lockdown.enabled need impersonation.enabled" }}
{{- end }}
{{- if .Values.secrets.enabled }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "list" "watch" "patch")) }}
{{- end }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $.Release.Name }}-manager-role
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $.Release.Name }}-manager-rolebinding
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.Release.Name }}-manager-role
{{ include "cmmc.subjects" $ }}
{{- end }}
