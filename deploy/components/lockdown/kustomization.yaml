# Confines every resource to its own namespace and a service account there. It needs `impersonation`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: controller-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_NO_CROSS_NAMESPACE_REFS, value: "true"}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_DEFAULT_SERVICE_ACCOUNT, value: cmmc}
