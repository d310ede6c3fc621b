apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: containerd
  namespace: nodes
spec:
  target: containerd
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 20, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    config.toml:
      strategy: Toml
      paths:
        - path: /plugins/io.containerd.grpc.v1.cri/registry/mirrors/*
          atomic: true
      fragment:
        description: Mirrors for the registry <your namespace>.images.example.
        example: |
          [plugins."io.containerd.grpc.v1.cri".registry.mirrors."{namespace}.images.example"]
          endpoint = ["https://cache.{namespace}.example"]
        maxBytes: 2048
        # Any other setting would act on every pod of the node.
        jsonSchema: |
          additionalProperties: false
          properties:
            plugins:
              type: object
              additionalProperties: false
              properties:
                io.containerd.grpc.v1.cri:
                  type: object
                  additionalProperties: false
                  properties:
                    registry:
                      type: object
                      additionalProperties: false
                      properties:
                        mirrors: {type: object, additionalProperties: {$ref: "#/definitions/mirror"}}
          definitions:
            mirror:
              type: object
              required: [endpoint]
              additionalProperties: false
              properties:
                endpoint: {type: array, maxItems: 4, items: {type: string, pattern: "^https://[a-z0-9.-]+(:[0-9]{1,5})?$"}}
        rules:
          - each: /plugins/io.containerd.grpc.v1.cri/registry/mirrors
            rule: key == source.namespace + '.images.example'
            message: the registry must be <your namespace>.images.example
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: containerd
  namespace: nodes
spec:
  selector:
    merge-into: containerd
  source:
    data: config.toml
  target:
    name: containerd
    data: config.toml
