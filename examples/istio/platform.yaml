apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: extension-providers
  namespace: istio-system
spec:
  target: istio-tenants
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 20, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    mesh:
      strategy: Yaml
      init: "extensionProviders: []"
      paths:
        - path: /extensionProviders
          identity: [name]
      fragment:
        description: >-
          Extension providers for authorization or tracing, each backed by a Service of your namespace. Name each
          <your namespace>-<name>.
        example: |
          extensionProviders:
          - name: {namespace}-authz
            envoyExtAuthzGrpc:
              service: {namespace}/authz.{namespace}.svc.cluster.local
              port: 9000
        maxBytes: 8192
        # Any other field of MeshConfig would act on the whole mesh.
        jsonSchema: |
          type: object
          additionalProperties: false
          properties:
            extensionProviders:
              type: array
              items:
                type: object
                required: [name]
                minProperties: 2
                maxProperties: 2
                additionalProperties: false
                properties:
                  name: {type: string}
                  envoyExtAuthzGrpc:
                    allOf: [{$ref: "#/definitions/backend"}, {propertyNames: {enum: [service, port, timeout]}}]
                  envoyExtAuthzHttp: {$ref: "#/definitions/backend"}
                  opentelemetry:
                    allOf: [{$ref: "#/definitions/backend"}, {propertyNames: {enum: [service, port]}}]
          definitions:
            backend:
              type: object
              required: [service, port]
              additionalProperties: false
              properties:
                service: {type: string}
                port: {type: integer, minimum: 1, maximum: 65535}
                timeout: {type: string, pattern: "^[1-9][0-9]?s$"}
                includeRequestHeadersInCheck: {$ref: "#/definitions/headers"}
                headersToUpstreamOnAllow: {$ref: "#/definitions/headers"}
            headers: {type: array, items: {type: string, pattern: "^[A-Za-z][A-Za-z0-9-]*$"}}
        rules:
          # Istio allows an authorization provider no separator but -. So the last one ends the namespace, and team-a
          # cannot use the names of team-a-b.
          - each: /extensionProviders
            rule: self.name.matches('^' + source.namespace + '-[a-z0-9]+$') && size(self.name) <= 63
            action: Evict
            message: name must be <your namespace>-<name>, with only letters and digits in <name>
          # Without the namespace before it, a ServiceEntry anywhere could claim the host, and Istio would deny the requests.
          - each: /extensionProviders
            rule: >-
              self.all(field, field == 'name' || self[field].service.matches('^' + source.namespace + '/' +
              r'[a-z]([a-z0-9-]{0,61}[a-z0-9])?\.' + source.namespace + r'\.svc\.cluster\.local$'))
            action: Evict
            message: service must be <your namespace>/<name>.<your namespace>.svc.cluster.local
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: teams
  namespace: istio-system
spec:
  selector:
    merge-into: istio
  source:
    data: mesh
  target:
    name: extension-providers
    data: mesh
