apiVersion: v1
kind: Service
metadata:
  name: controller-manager-metrics-service
  namespace: system
  labels:
    app.kubernetes.io/name: cmmc
    control-plane: controller-manager
spec:
  selector:
    app.kubernetes.io/name: cmmc
    control-plane: controller-manager
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
