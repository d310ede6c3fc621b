# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: admin, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    g, example-org:team-b, role:admin
---
apiVersion: v1
kind: ConfigMap
metadata: {name: inherit-admin, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    g, role:team-b:oncall, role:admin
---
apiVersion: v1
kind: ConfigMap
metadata: {name: every-project, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    p, role:team-b:oncall, applications, sync, */*, allow
---
apiVersion: v1
kind: ConfigMap
metadata: {name: clusters, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    p, role:team-b:oncall, clusters, get, team-b/*, allow
---
apiVersion: v1
kind: ConfigMap
metadata: {name: deny, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    p, role:team-b:oncall, applications, *, team-b/*, deny
---
apiVersion: v1
kind: ConfigMap
metadata: {name: open-quote, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    g, "example-org, role:team-b:oncall
---
apiVersion: v1
kind: ConfigMap
metadata: {name: no-such-line, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    x, a, b
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-policy, namespace: outsider, labels: {merge-into: argocd-rbac}, annotations: {refused: NotAllowed}}
data:
  policy.csv: |
    p, role:outsider:oncall, applications, *, outsider/*, allow
    p, role:outsider:oncall, logs, get, outsider/*, allow
    g, example-org:outsider-oncall, role:outsider:oncall
---
apiVersion: v1
kind: ConfigMap
metadata: {name: creates-application-sets, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    p, role:team-b:oncall, applicationsets, create, team-b/*, allow
---
apiVersion: v1
kind: ConfigMap
metadata: {name: application-sets-by-glob, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    p,role:team-b:oncall,applicationsets,*,team-b/*,allow
---
apiVersion: v1
kind: ConfigMap
metadata: {name: widens-the-default-role, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    g, role:readonly, role:team-b:oncall
---
apiVersion: v1
kind: ConfigMap
metadata: {name: widens-a-foreign-role, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    g, role:team-a:developer, role:team-b:oncall
---
apiVersion: v1
kind: ConfigMap
metadata: {name: widens-a-project-role, namespace: team-b, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    g,proj:team-a:ci,role:team-b:oncall
---
apiVersion: v1
kind: ConfigMap
metadata: {name: default-project, namespace: default, labels: {merge-into: argocd-rbac}, annotations: {refused: Rule}}
data:
  policy.csv: |
    p, role:default:admin, applications, *, default/*, allow
