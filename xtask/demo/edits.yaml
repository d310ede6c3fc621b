# The second timeout is longer than the chart's interval, so Prometheus would refuse the whole file.
apiVersion: v1
kind: ConfigMap
metadata: {name: jobs, namespace: cart, labels: {merge-into: prometheus}}
data:
  prometheus.yml: |
    scrape_configs:
    - job_name: cart
      scrape_timeout: 10s
---
apiVersion: v1
kind: ConfigMap
metadata: {name: jobs, namespace: search, labels: {merge-into: prometheus}}
data:
  prometheus.yml: |
    scrape_configs:
    - job_name: search
      scrape_timeout: 60s
