# Allows targets in other clusters. It needs `impersonation`, since a kubeconfig is read as a service account.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: controller-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_ENABLE_REMOTE_TARGETS, value: "true"}
