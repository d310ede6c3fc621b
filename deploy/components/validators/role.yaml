apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: validators
  namespace: cmmc-validators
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
  namespace: cmmc-validators
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: validators
subjects:
  - kind: ServiceAccount
    name: cmmc-controller-manager
    namespace: cmmc-system
