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
    {{- include "cmmc.webhookCall" (list . "/validate" $pem) | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ list "kube-system" "kube-node-lease" "kube-public" .Release.Namespace | uniq | toJson }}
        {{- with .Values.namespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
    {{- with .Values.webhook.objectSelector }}
    objectSelector: {{ toJson . }}
    {{- end }}
    matchConditions:
      # Not all of system:, which has tenants' service accounts, and the administrator of k3s and OpenShift.
      - name: not-the-control-plane
        expression: >-
          !request.userInfo.username.matches('^system:(apiserver$|kube-|node:|serviceaccount:kube-system:)')
      - name: not-the-controller
        expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-controller-manager'
      - name: labelled-and-not-a-contract
        expression: has(object.metadata.labels) && !('config.cmmc.k8s.cash.app/contract' in object.metadata.labels)
      # The controller may write a target as another service account.
      - name: not-a-target
        expression: >-
          !has(object.metadata.annotations) || !('config.cmmc.k8s.cash.app/ledger' in object.metadata.annotations)
      - name: changes-data-or-labels
        expression: >-
          oldObject == null ||
          (has(object.data) ? object.data : {}) != (has(oldObject.data) ? oldObject.data : {}) ||
          (has(object.binaryData) ? object.binaryData : {}) != (has(oldObject.binaryData) ? oldObject.binaryData : {}) ||
          (has(object.metadata.labels) ? object.metadata.labels : {}) !=
          (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {})
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps{{ if .Values.secrets.enabled }}, secrets{{ end }}]
        operations: [CREATE, UPDATE]
  # Apart, because a MergeTarget needs no labels and may be in kube-system.
  - name: mergetargets.validate.config.cmmc.k8s.cash.app
    {{- include "cmmc.webhookCall" (list . "/validate" $pem) | nindent 4 }}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
    matchConditions:
      - name: changes-the-spec
        expression: oldObject == null || (has(object.spec) && (!has(oldObject.spec) || object.spec != oldObject.spec))
    rules:
      - apiGroups: [config.cmmc.k8s.cash.app]
        apiVersions: [v1beta1]
        resources: [mergetargets]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- if .Values.webhook.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: mutate.config.cmmc.k8s.cash.app
    {{- include "cmmc.webhookCall" (list . "/mutate" $pem) | nindent 4 }}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
    matchConditions:
      - name: is-a-target
        expression: >-
          [object, oldObject].exists(version,
          has(version.metadata.annotations) && 'config.cmmc.k8s.cash.app/ledger' in version.metadata.annotations)
      # The controller has nothing to give back where nobody else writes.
      - name: has-another-writer
        expression: >-
          !has(request.options.fieldManager) || request.options.fieldManager != 'cmmc' ||
          (has(oldObject.metadata.managedFields) &&
          oldObject.metadata.managedFields.exists(entry, !has(entry.manager) || entry.manager != 'cmmc'))
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps{{ if .Values.secrets.enabled }}, secrets{{ end }}]
        operations: [UPDATE]
{{- end }}
