{{- /* `helm upgrade --reuse-values` from 0.2.0 has none of the newer values. */}}
{{- $sops := .Values.sops | default dict }}
{{- $keys := list }}
{{- range $namespace, $names := $sops.keys }}
{{- range $names }}
{{- $keys = append $keys (printf "%s=%s" $namespace .) }}
{{- end }}
{{- end }}
{{- $volumes := $sops.volumes | default list }}
{{- $mounts := list }}
{{- if .Values.webhook.enabled }}
{{- $volumes = append $volumes (dict "name" "webhook" "secret" (dict "secretName" (include "cmmc.webhookName" .))) }}
{{- $mounts = append $mounts (dict "name" "webhook" "mountPath" "/etc/cmmc/webhook" "readOnly" true) }}
{{- with .Values.webhook.clientCAConfigMap }}
{{- $volumes = append $volumes (dict "name" "client-ca" "configMap" (dict "name" .)) }}
{{- $mounts = append $mounts (dict "name" "client-ca" "mountPath" "/etc/cmmc/client-ca" "readOnly" true) }}
{{- end }}
{{- end }}
{{- if $keys }}
{{- $volumes = append $volumes (dict "name" "sops" "emptyDir" (dict "medium" "Memory")) }}
{{- $mounts = append $mounts (dict "name" "sops" "mountPath" "/run/sops") }}
{{- end }}
{{- if (.Values.pprof).enabled }}
{{- $volumes = append $volumes (dict "name" "tmp" "emptyDir" dict) }}
{{- $mounts = append $mounts (dict "name" "tmp" "mountPath" "/tmp") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-controller-manager
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cmmc.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        {{- merge (include "cmmc.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}-controller-manager
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: cmmc
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: manager
          image: {{ include "cmmc.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [/manager]
          args: {{ toJson .Values.args }}
          env:
            - name: CMMC_LEADER_ELECT
              value: "true"
            {{- with .Values.namespaces }}
            - name: CMMC_NAMESPACES
              value: {{ join "," . | quote }}
            {{- end }}
            {{- if .Values.lockdown.enabled }}
            - name: CMMC_NO_CROSS_NAMESPACE_REFS
              value: "true"
            - name: CMMC_DEFAULT_SERVICE_ACCOUNT
              value: {{ quote .Values.lockdown.serviceAccount }}
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - name: CMMC_WEBHOOK_BIND_ADDRESS
              value: ":9443"
            - name: CMMC_WEBHOOK_CERT_DIR
              value: /etc/cmmc/webhook
            {{- if .Values.webhook.clientCAConfigMap }}
            - name: CMMC_WEBHOOK_CLIENT_CA
              value: /etc/cmmc/client-ca/ca.crt
            {{- end }}
            {{- with .Values.webhook.clientName }}
            {{- $_ := required "webhook.clientName needs webhook.clientCAConfigMap" $.Values.webhook.clientCAConfigMap }}
            - name: CMMC_WEBHOOK_CLIENT_NAME
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- if .Values.secrets.enabled }}
            - name: CMMC_ENABLE_SECRETS
              value: "true"
            {{- end }}
            {{- if (.Values.remoteTargets).enabled }}
            - name: CMMC_ENABLE_REMOTE_TARGETS
              value: "true"
            {{- end }}
            {{- if (.Values.validators).enabled }}
            - name: CMMC_VALIDATOR_NAMESPACE
              value: {{ include "cmmc.validatorNamespace" . }}
            - name: CMMC_VALIDATOR_IMAGES
              value: {{ join "," .Values.validators.images | required "validators.enabled needs validators.images" | quote }}
            {{- end }}
            {{- with $keys }}
            - name: CMMC_SOPS_KEYSERVICE
              value: /run/sops/socket
            - name: CMMC_SOPS_KEYS
              value: {{ join "," . | quote }}
            {{- end }}
            {{- if (.Values.pprof).enabled }}
            - name: CMMC_PPROF
              value: "true"
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: probes
              containerPort: 8081
            {{- if .Values.webhook.enabled }}
            - name: webhook
              containerPort: 9443
            {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8081
            periodSeconds: 20
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8081
            periodSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
        {{- if $keys }}
        - {{ include "cmmc.keyService" . }}
        {{- end }}
