# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: not-a-kind, namespace: team-b, labels: {merge-into: argocd-health}, annotations: {refused: Rule}}
data:
  apps_Deployment: |
    return {status = "Healthy"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: taken-kind, namespace: team-b, labels: {merge-into: argocd-health}, annotations: {refused: Conflict}}
data:
  Queue: |
    return {status = "Healthy"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: health-checks, namespace: outsider, labels: {merge-into: argocd-health}, annotations: {refused: NotAllowed}}
data:
  Widget: |
    return {status = "Healthy"}
