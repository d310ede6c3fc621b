apiVersion: v1
kind: ConfigMap
metadata:
  name: pipelines
  namespace: team-b
  labels:
    merge-into: otel-collector
data:
  config.yaml: |
    processors:
      probabilistic_sampler/team-b_tenth:
        sampling_percentage: 10
    exporters:
      otlphttp/team-b_main:
        endpoint: https://traces.team-b.example.com
    connectors:
      routing:
        table:
        - condition: attributes["k8s.namespace.name"] == "team-b"
          pipelines: [traces/team-b_main]
    service:
      pipelines:
        traces/team-b_main:
          receivers: [routing]
          processors: [probabilistic_sampler/team-b_tenth]
          exporters: [otlphttp/team-b_main]
