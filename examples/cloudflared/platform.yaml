apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: cloudflared
  namespace: cloudflared
spec:
  target: cloudflared
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 50, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  # Put the version that you run here.
  validator:
    image: cloudflare/cloudflared:2025.9.0
    command: [cloudflared, tunnel, --config, config.yaml, ingress, validate]
  data:
    config.yaml:
      strategy: Yaml
      init: |
        tunnel: example-tunnel
        credentials-file: /etc/cloudflared/creds/credentials.json
      # cloudflared needs the catch-all as the last rule, and refuses one anywhere else.
      footer: |
        ingress:
        - service: http_status:404
      paths:
        - path: /ingress
          identity: [hostname, path]
      fragment:
        description: >-
          Hostnames under <your namespace>.example.com that the tunnel puts on the internet, each with a Service of your
          namespace.
        example: |
          ingress:
          - hostname: www.{namespace}.example.com
            service: http://web.{namespace}.svc.cluster.local:8080
        maxBytes: 8192
        jsonSchema: |
          type: object
          additionalProperties: false
          properties:
            ingress:
              type: array
              items:
                type: object
                required: [hostname, service]
                additionalProperties: false
                properties:
                  hostname: {type: string}
                  service: {type: string}
                  path: {type: string}
        rules:
          - each: /ingress
            rule: self.hostname.matches(r'^[a-z0-9][a-z0-9-]*\.' + source.namespace + r'\.example\.com$')
            action: Evict
            message: hostname must be <name>.<your namespace>.example.com
          # Otherwise a team could put any address that the tunnel reaches on the internet.
          - each: /ingress
            rule: >-
              self.service.matches(r'^https?://[a-z][a-z0-9-]*\.' + source.namespace +
              r'\.svc\.cluster\.local(:[1-9][0-9]{0,4})?$')
            action: Evict
            message: service must be http://<name>.<your namespace>.svc.cluster.local:<port>
          # A path is a regular expression, and a bad one fails the whole file.
          - each: /ingress
            rule: "!has(self.path) || self.path.matches(r'^\\^/[A-Za-z0-9/_-]*$')"
            message: path must be ^/<prefix>
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: teams
  namespace: cloudflared
spec:
  selector:
    merge-into: cloudflared
  source:
    data: config.yaml
  target:
    name: cloudflared
    data: config.yaml
