apiVersion: v1
kind: ConfigMap
metadata:
  name: java-logging
  namespace: team-a
  labels:
    merge-into: java-logging
data:
  logging.properties: |
    tenant.team-a.orders.level = FINE
