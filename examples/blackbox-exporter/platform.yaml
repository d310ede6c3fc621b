apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: blackbox-modules
  namespace: monitoring
spec:
  target: blackbox-modules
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
    image: prom/blackbox-exporter:v0.27.0
    command: [blackbox_exporter, --config.check, --config.file=blackbox.yaml]
  data:
    blackbox.yaml:
      strategy: Yaml
      init: |
        modules:
          http_2xx: {prober: http}
      # Two modules with one name conflict, and do not blend.
      paths:
        - path: /modules/*
          atomic: true
      fragment:
        description: >-
          HTTP and TCP probe modules for the shared blackbox exporter. Name each <your namespace>_<name>.
        example: |
          modules:
            {namespace}_health:
              prober: http
              timeout: 5s
        maxBytes: 8192
        # The validator judges the values. This leaves out credentials, the *_file fields, which read the exporter's disk,
        # and the tests of a page's text, with which a team could read any page that the exporter reaches.
        jsonSchema: |
          type: object
          additionalProperties: false
          properties:
            modules:
              type: object
              additionalProperties:
                type: object
                required: [prober]
                additionalProperties: false
                properties:
                  prober: {enum: [http, tcp]}
                  timeout: {type: string}
                  http:
                    type: object
                    additionalProperties: false
                    properties:
                      method: {enum: [GET, HEAD]}
                      valid_status_codes: {type: array, items: {type: integer, minimum: 100, maximum: 599}}
                      follow_redirects: {type: boolean}
                      fail_if_not_ssl: {type: boolean}
                      valid_http_versions: {}
                      fail_if_ssl: {}
                      compression: {}
                      body_size_limit: {}
                      preferred_ip_protocol: {enum: [ip4, ip6]}
                  tcp:
                    type: object
                    additionalProperties: false
                    properties:
                      tls: {type: boolean}
                      preferred_ip_protocol: {enum: [ip4, ip6]}
        rules:
          - each: /modules
            rule: key.matches('^' + source.namespace + '_[a-z0-9_-]+$')
            message: a module's name must be <your namespace>_<name>, in lower case
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: blackbox-modules
  namespace: monitoring
spec:
  selector:
    merge-into: blackbox-exporter
  source:
    data: blackbox.yaml
  target:
    name: blackbox-modules
    data: blackbox.yaml
