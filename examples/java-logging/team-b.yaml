apiVersion: v1
kind: ConfigMap
metadata:
  name: java-logging
  namespace: team-b
  labels:
    merge-into: java-logging
data:
  logging.properties: |
    tenant.team-b.level: WARNING
