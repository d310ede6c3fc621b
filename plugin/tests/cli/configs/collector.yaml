apiVersion: v1
kind: ConfigMap
metadata: {name: collector, namespace: otel}
data:
  relay: |
    receivers:
      # Every team sends here.
      otlp:
        protocols:
          grpc: {endpoint: "0.0.0.0:4317"}
      # The blog still speaks Zipkin.
      zipkin/blog:
    processors:
      batch:
      # Drops the health checks.
      filter/shop:
        traces:
          span: ['attributes["http.route"] == "/healthz"']
    exporters:
      debug: {}
      otlphttp/shop:
        endpoint: https://traces.shop.example.com  # paid for by the shop
      otlphttp/blog:
        # Moves in May.
        endpoint: https://traces.blog.example.com
    service:
      telemetry: {logs: {level: warn}}
      # One pipeline for each team.
      pipelines:
        metrics:
          receivers: [otlp]
          exporters: [debug]
        # Sampled at the source.
        traces/shop:
          receivers: [otlp]
          processors: [filter/shop, batch]
          exporters: [otlphttp/shop]
        traces/blog: {receivers: [zipkin/blog], exporters: [otlphttp/blog]}
