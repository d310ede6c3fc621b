apiVersion: v1
kind: ConfigMap
metadata:
  name: prometheus
data:
  prometheus.yml: |
    global:
      scrape_interval: {{ .Values.interval }}
    scrape_configs:
    - job_name: nodes
