# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: service-of-team-a, namespace: team-b, labels: {merge-into: tcp-services}, annotations: {refused: Rule}}
data:
  "9002": team-a/postgres:5432
---
apiVersion: v1
kind: ConfigMap
metadata: {name: port-out-of-range, namespace: team-b, labels: {merge-into: tcp-services}, annotations: {refused: Rule}}
data:
  "90": team-b/mqtt:1883
---
apiVersion: v1
kind: ConfigMap
metadata: {name: port-of-team-a, namespace: team-b, labels: {merge-into: tcp-services}, annotations: {refused: Conflict}}
data:
  "9000": team-b/mqtt:1883
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ports, namespace: outsider, labels: {merge-into: tcp-services}, annotations: {refused: NotAllowed}}
data:
  "9003": outsider/web:80
