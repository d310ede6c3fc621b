{{- if .Values.webhook.enabled }}
{{- $name := include "cmmc.webhookName" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $pem := dict }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    {{- include "cmmc.labels" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
{{- if .Values.webhook.certManager }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {kind: Issuer, name: {{ $name }}}
{{- else }}
{{- /* An upgrade keeps the certificate that is there. */}}
{{- $pem = (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $pem }}
{{- $authority := genCA $name 3650 }}
{{- $leaf := genSignedCert $host nil (list $host) 3650 $authority }}
{{- $pem = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
type: kubernetes.io/tls
data:
  {{- toYaml $pem | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- if .Values.webhook.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: validate.config.cmmc.k8s.cash.app
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /validate}
      {{- with get $pem "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps{{ if .Values.secrets.enabled }}, secrets{{ end }}]
        operations: [CREATE, UPDATE]
      - apiGroups: [config.cmmc.k8s.cash.app]
        apiVersions: [v1beta1]
        resources: [mergetargets]
        operations: [CREATE, UPDATE]
{{- end }}
