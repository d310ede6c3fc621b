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
