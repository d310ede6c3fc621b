apiVersion: v1
kind: Service
metadata:
  name: {{ include "cmmc.serviceName" (list . "controller-manager-metrics-service") }}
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
