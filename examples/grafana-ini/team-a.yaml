apiVersion: v1
kind: ConfigMap
metadata:
  name: grafana-ini
  namespace: team-a
  labels:
    merge-into: grafana-ini
data:
  grafana.ini: |
    [plugin.team-a-orders-app]
    setting_api = https://orders.team-a.example
