apiVersion: v1
kind: ConfigMap
metadata:
  name: tcp-services
  namespace: team-a
  labels:
    merge-into: tcp-services
data:
  "9000": team-a/postgres:5432
