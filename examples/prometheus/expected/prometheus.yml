global:
  scrape_interval: 30s
scrape_configs:
- job_name: prometheus
  static_configs:
  - targets:
    - localhost:9090
- job_name: team-a/shop
  sample_limit: 5000
  scrape_timeout: 20s
  static_configs:
  - targets:
    - shop.team-a.svc:8080
  metric_relabel_configs:
  - source_labels:
    - __name__
    regex: go_.*
    action: drop
- job_name: team-b/api
  sample_limit: 1000
  static_configs:
  - targets:
    - api.team-b.svc:8080
