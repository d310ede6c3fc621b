# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: reads-the-environment, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Schema}}
data:
  config.yaml: |
    exporters: {otlphttp/team-b_x: {endpoint: 'https://example.com', headers: {token: '${env:TOKEN}'}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: reads-a-file, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Schema}}
data:
  config.yaml: |
    exporters: {otlp/team-b_x: {endpoint: 'example.com:4317', tls: {key_file: /etc/tls/key}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-exporter, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Rule}}
data:
  config.yaml: |
    exporters: {otlp/team-a_x: {endpoint: 'example.com:4317'}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: other-processor, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Rule}}
data:
  config.yaml: |
    processors: {k8sattributes/team-b_x: {passthrough: true}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sends-to-another, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Rule}}
data:
  config.yaml: |
    service: {pipelines: {traces/team-b_x: {receivers: [routing], exporters: [otlphttp/team-a_main]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: exporter-elsewhere, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Rule}}
data:
  config.yaml: |
    service: {pipelines: {traces/team-b_z: {receivers: [routing], exporters: [otlphttp/team-b_main]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: all-traces, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Rule}}
data:
  config.yaml: |
    service: {pipelines: {traces/team-b_y: {receivers: [otlp], exporters: [otlphttp/team-b_main]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-traces, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Rule}}
data:
  config.yaml: |
    connectors: {routing: {table: [{condition: 'true', pipelines: [traces/team-b_main]}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: taken-name, namespace: team-b, labels: {merge-into: otel-collector}, annotations: {refused: Conflict}}
data:
  config.yaml: |
    exporters: {otlphttp/team-b_main: {endpoint: 'https://example.com'}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pipelines, namespace: outsider, labels: {merge-into: otel-collector}, annotations: {refused: NotAllowed}}
data:
  config.yaml: |
    exporters: {otlp/outsider_x: {endpoint: 'example.com:4317'}}
