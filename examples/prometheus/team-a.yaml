apiVersion: v1
kind: ConfigMap
metadata:
  name: scrape-configs
  namespace: team-a
  labels:
    merge-into: prometheus
data:
  prometheus.yml: |
    scrape_configs:
    - job_name: team-a/shop
      sample_limit: 5000
      scrape_timeout: 20s
      static_configs:
      - targets: [shop.team-a.svc:8080]
      metric_relabel_configs:
      - source_labels: [__name__]
        regex: go_.*
        action: drop
