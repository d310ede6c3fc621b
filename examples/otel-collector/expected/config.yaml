receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
exporters:
  debug: {}
  otlphttp/team-a_main:
    endpoint: https://traces.team-a.example.com
  otlphttp/team-b_main:
    endpoint: https://traces.team-b.example.com
connectors:
  routing:
    table:
    - condition: attributes["k8s.namespace.name"] == "monitoring"
      pipelines:
      - traces/platform
    - condition: attributes["k8s.namespace.name"] == "team-a"
      pipelines:
      - traces/team-a_main
    - condition: attributes["k8s.namespace.name"] == "team-b"
      pipelines:
      - traces/team-b_main
service:
  pipelines:
    traces:
      receivers:
      - otlp
      exporters:
      - routing
    traces/platform:
      receivers:
      - routing
      exporters:
      - debug
    traces/team-a_main:
      receivers:
      - routing
      exporters:
      - otlphttp/team-a_main
    traces/team-b_main:
      receivers:
      - routing
      processors:
      - probabilistic_sampler/team-b_tenth
      exporters:
      - otlphttp/team-b_main
processors:
  probabilistic_sampler/team-b_tenth:
    sampling_percentage: 10
