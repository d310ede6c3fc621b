{{- if (.Values.validators).enabled }}
{{- $namespace := include "cmmc.validatorNamespace" . }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: {{ $namespace }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Eight validators run at a time. The rest is room for those that are being deleted.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: validators
  namespace: {{ $namespace }}
spec:
  hard:
    count/pods: "40"
    count/secrets: "40"
    limits.cpu: "16"
    limits.memory: 8Gi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: validators
  namespace: {{ $namespace }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: validators
  namespace: {{ $namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: validators
{{ include "cmmc.subjects" . }}
{{- end }}
