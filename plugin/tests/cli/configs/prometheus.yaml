apiVersion: v1
kind: ConfigMap
metadata:
  name: prometheus
  namespace: monitoring
  labels: {app.kubernetes.io/managed-by: Helm}
data:
  prometheus.yml: |
    # Ask the platform team before you change the interval.
    global:
      scrape_interval: 30s
    rule_files: [rules.yml]
    scrape_configs:
      # The nodes.
      - job_name: nodes
        relabel_configs: &keep-name
          - {source_labels: [__address__], target_label: host}

      # The tills answer slowly.
      # Keep the timeout long.
      - job_name: shop/tills
        scrape_timeout: 25s  # measured at noon
        static_configs:
          # One for each floor.
          - targets: ["till-1:9100", "till-2:9100"]

      # Named like the nodes.
      - job_name: blog/web
        relabel_configs: *keep-name
    # Nothing is written to a remote store.
  rules.yml: |
    groups:
    # Pages the shop at night too.
    - name: shop/tills
      rules:
      - alert: TillDown
        expr: |
          # not a comment of the file
          up{job="shop/tills"} == 0
    - name: nodes
      rules: []
