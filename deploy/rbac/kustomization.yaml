apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service-account.yaml
  - manager-role.yaml
  - leader-election-role.yaml
