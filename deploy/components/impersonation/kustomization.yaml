# Lets resources name a serviceAccountName, by letting the controller act as any service account.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: manager-role}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
