apiVersion: v1
kind: ConfigMap
metadata:
  name: grafana-ini
  namespace: team-b
  labels:
    merge-into: grafana-ini
data:
  grafana.ini: |
    [plugin.team-b-queue-panel]
    setting_refresh = 30s
