apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-controller-manager-metrics-service
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cmmc.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "cmmc.labels" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
