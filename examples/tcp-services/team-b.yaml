apiVersion: v1
kind: ConfigMap
metadata:
  name: tcp-services
  namespace: team-b
  labels:
    merge-into: tcp-services
data:
  "9001": team-b/mqtt:1883
