apiVersion: v1
kind: ConfigMap
metadata:
  name: scrape-configs
  namespace: team-b
  labels:
    merge-into: prometheus
data:
  prometheus.yml: |
    scrape_configs:
    - job_name: team-b/api
      sample_limit: 1000
      static_configs:
      - targets: [api.team-b.svc:8080]
