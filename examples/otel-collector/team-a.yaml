apiVersion: v1
kind: ConfigMap
metadata:
  name: pipelines
  namespace: team-a
  labels:
    merge-into: otel-collector
data:
  config.yaml: |
    exporters:
      otlphttp/team-a_main:
        endpoint: https://traces.team-a.example.com
    connectors:
      routing:
        table:
        - condition: attributes["k8s.namespace.name"] == "team-a"
          pipelines: [traces/team-a_main]
    service:
      pipelines:
        traces/team-a_main:
          receivers: [routing]
          exporters: [otlphttp/team-a_main]
