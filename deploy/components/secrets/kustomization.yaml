# Allows Secrets as sources and targets. It needs `impersonation`, and goes after `webhook` if that is used.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # To watch metadata and to annotate sources. Content is read and written as each resource's service account.
  - target: {kind: ClusterRole, name: manager-role}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}
  - target: {kind: Deployment, name: controller-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_ENABLE_SECRETS, value: "true"}
  # Without this component, the webhook is never sent a Secret.
  - target: {group: admissionregistration.k8s.io, name: webhook}
    patch: |
      - op: add
        path: /webhooks/0/rules/0/resources/-
        value: secrets
