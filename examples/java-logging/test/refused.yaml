# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: handler, namespace: team-b, labels: {merge-into: java-logging}, annotations: {refused: Rule}}
data:
  logging.properties: |
    tenant.team-b.handlers = java.util.logging.FileHandler
---
apiVersion: v1
kind: ConfigMap
metadata: {name: logger-of-team-a, namespace: team-b, labels: {merge-into: java-logging}, annotations: {refused: Rule}}
data:
  logging.properties: |
    tenant.team-\u0061.level = OFF
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unknown-level, namespace: team-b, labels: {merge-into: java-logging}, annotations: {refused: Rule}}
data:
  logging.properties: |
    tenant.team-b.jobs.level = DEBUG
---
apiVersion: v1
kind: ConfigMap
metadata: {name: second-level, namespace: team-b, labels: {merge-into: java-logging}, annotations: {refused: Conflict}}
data:
  logging.properties: |
    tenant.team-b.level OFF
---
apiVersion: v1
kind: ConfigMap
metadata: {name: key-twice, namespace: team-b, labels: {merge-into: java-logging}, annotations: {refused: Syntax}}
data:
  logging.properties: |
    tenant.team-b.a.level = OFF
    tenant.team-b.a.level = FINE
---
apiVersion: v1
kind: ConfigMap
metadata: {name: levels, namespace: outsider, labels: {merge-into: java-logging}, annotations: {refused: NotAllowed}}
data:
  logging.properties: |
    tenant.outsider.level = FINE
