apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: health-checks
  namespace: argocd
spec:
  target: argocd-cm
  createTarget: false
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 10, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    # Put the domain of your teams' API groups here and in the MergeSource.
    resource.customizations.health.*.corp.example_*:
      strategy: Copy
      fragment:
        description: >-
          Argo CD's health check for a kind of the API group <your namespace>.corp.example, in Lua. The key is the kind.
        example: |
          local health = {status = "Progressing", message = "Waiting for the operator of {namespace}"}
          if obj.status ~= nil and obj.status.ready then
            health = {status = "Healthy"}
          end
          return health
        maxBytes: 4096
        rules:
          # Argo CD reads the group and the kind from the key, and splits them at each underscore.
          - rule: source.key.matches('^[A-Za-z][A-Za-z0-9]*$')
            message: the key must be the name of a kind, such as Database
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: health-checks
  namespace: argocd
spec:
  selector:
    merge-into: argocd-health
  source:
    data: "*"
  target:
    name: health-checks
    data: resource.customizations.health.{namespace}.corp.example_{key}
