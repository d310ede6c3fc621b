apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-providers
  namespace: team-b
  labels:
    merge-into: istio
data:
  mesh: |
    extensionProviders:
    - name: team-b-traces
      opentelemetry:
        service: team-b/collector.team-b.svc.cluster.local
        port: 4317
