# A component for the Kustomization that installs Argo CD. It adds the health check to argocd-cm.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.config.cmmc.k8s.cash.app_MergeSource=health.lua
      - resource.customizations.health.config.cmmc.k8s.cash.app_MergeTarget=health.lua
    options:
      disableNameSuffixHash: true
