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
      {{- if .Values.webhook.enabled }}
      volumes:
        - {name: webhook, secret: {secretName: {{ include "cmmc.webhookName" . }}}}
        {{- with .Values.webhook.clientCAConfigMap }}
        - {name: client-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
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
          volumeMounts:
            - {name: webhook, mountPath: /etc/cmmc/webhook, readOnly: true}
            {{- if .Values.webhook.clientCAConfigMap }}
            - {name: client-ca, mountPath: /etc/cmmc/client-ca, readOnly: true}
            {{- end }}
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
