apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: controller-manager-metrics-monitor
  namespace: system
  labels:
    app.kubernetes.io/name: cmmc
    control-plane: controller-manager
spec:
  # Gives job="cmmc", which the alerts and the dashboard select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: cmmc
      control-plane: controller-manager
  endpoints:
    - port: metrics
      path: /metrics
      # Keeps a resource's own namespace in `namespace`, which would otherwise be the pod's.
      honorLabels: true
