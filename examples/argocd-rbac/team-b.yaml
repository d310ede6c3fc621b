apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-policy
  namespace: team-b
  labels:
    merge-into: argocd-rbac
data:
  policy.csv: |
    p, role:team-b:oncall, applications, *, team-b/*, allow
    p, role:team-b:oncall, applicationsets, get, team-b/*, allow
    p, role:team-b:oncall, logs, get, team-b/*, allow
    g, example-org:team-b-oncall, role:team-b:oncall
