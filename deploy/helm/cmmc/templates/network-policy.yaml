{{- /* After `helm upgrade --reuse-values`, the values may have no networkPolicy. */}}
{{- if and .Values.webhook.enabled (dig "networkPolicy" "enabled" true .Values.webhook) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "cmmc.webhookName" . }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels:
      {{- include "cmmc.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9443}]
      {{- with dig "networkPolicy" "from" list .Values.webhook }}
      from: {{ toJson . }}
      {{- end }}
    # The metrics and the probes.
    - ports: [{port: 8080}, {port: 8081}]
{{- end }}
