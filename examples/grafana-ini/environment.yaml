apiVersion: v1
kind: ConfigMap
metadata:
  name: production
  namespace: grafana
  labels:
    merge-into: grafana-ini-environment
data:
  grafana.ini: |
    [log]
    level = warn
