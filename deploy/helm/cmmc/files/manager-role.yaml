apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
  # Read and annotate sources, write targets and contracts, and delete those that cmmc created.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  # Match namespace selectors.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Tell each team about its own objects, in its own namespace.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Add and remove finalizers, and write statuses. A Go pod that leads during an upgrade uses both verbs.
  - apiGroups: [config.cmmc.k8s.cash.app]
    resources: [mergesources, mergetargets]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [config.cmmc.k8s.cash.app]
    resources: [mergesources/status, mergetargets/status]
    verbs: [update, patch]
  # Keep and prune the history. Without this, merging goes on.
  - apiGroups: [config.cmmc.k8s.cash.app]
    resources: [mergerevisions]
    verbs: [get, list, create, update, delete]
  # See whether the CRDs are installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - mergerevisions.config.cmmc.k8s.cash.app
      - mergesources.config.cmmc.k8s.cash.app
      - mergetargets.config.cmmc.k8s.cash.app
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: manager-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: manager-role
subjects:
  - kind: ServiceAccount
    name: controller-manager
    namespace: system
