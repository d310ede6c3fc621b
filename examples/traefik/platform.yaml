apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: routes
  namespace: traefik
spec:
  target: routes
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 50, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    routes.toml:
      strategy: Toml
      # Two routers or two services with one name conflict, and do not blend.
      paths:
        - {path: /http/routers/*, atomic: true}
        - {path: /http/services/*, atomic: true}
      fragment:
        description: >-
          Routers for hostnames under <your namespace>.example.com, and the Services of your namespace behind them. Name
          each <your namespace>_<name>.
        example: |
          [http.routers.{namespace}_web]
          rule = "Host(`www.{namespace}.example.com`)"
          service = "{namespace}_web"

          [[http.services.{namespace}_web.loadBalancer.servers]]
          url = "http://web.{namespace}.svc.cluster.local:8080"
        maxBytes: 8192
        # Traefik refuses the whole file for an unknown field or an empty table. It also runs the file as a template, so
        # no name or value may be free text.
        jsonSchema: |
          additionalProperties: false
          properties:
            http:
              type: object
              minProperties: 1
              additionalProperties: false
              properties:
                routers: {type: object, minProperties: 1, additionalProperties: {$ref: "#/definitions/router"}}
                services: {type: object, minProperties: 1, additionalProperties: {$ref: "#/definitions/service"}}
          definitions:
            router:
              type: object
              required: [rule, service]
              additionalProperties: false
              properties:
                rule: {type: string}
                service: {type: string}
            service:
              type: object
              required: [loadBalancer]
              additionalProperties: false
              properties:
                loadBalancer:
                  type: object
                  required: [servers]
                  additionalProperties: false
                  properties:
                    servers: {type: array, minItems: 1, items: {$ref: "#/definitions/server"}}
            server:
              type: object
              required: [url]
              additionalProperties: false
              properties:
                url: {type: string}
        rules:
          - each: /http/*
            rule: key.matches('^' + source.namespace + '_[a-z0-9-]+$')
            action: Evict
            message: the name of a router or a service must be <your namespace>_<name>
          - each: /http/routers
            rule: self.rule.matches(r'^Host\(`[a-z0-9][a-z0-9-]*\.' + source.namespace + r'\.example\.com`\)$')
            action: Evict
            message: rule must be Host(`<name>.<your namespace>.example.com`)
          # Otherwise a team could publish another's service, or Traefik's own API.
          - each: /http/routers
            rule: self.service.matches('^' + source.namespace + '_[a-z0-9-]+$')
            action: Evict
            message: service must be one of yours, <your namespace>_<name>
          - each: /http/services/*/loadBalancer/servers
            rule: >-
              self.url.matches(r'^http://[a-z][a-z0-9-]*\.' + source.namespace +
              r'\.svc\.cluster\.local(:[1-9][0-9]{0,4})?$')
            action: Evict
            message: url must be http://<name>.<your namespace>.svc.cluster.local:<port>
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: routes
  namespace: traefik
spec:
  selector:
    merge-into: traefik
  source:
    data: routes.toml
  target:
    name: routes
    data: routes.toml
