apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: alertmanager
  namespace: monitoring
spec:
  target: alertmanager-config
  targetKind: Secret
  serviceAccountName: alertmanager-merger
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 50, maxFragments: 5}
  reservedBytes: 65536
  # No publishContract: the account would need the right to create ConfigMaps in every team's namespace.
  # Put the version that you run here.
  validator:
    image: prom/alertmanager:v0.28.1
    command: [amtool, check-config, alertmanager.yaml]
  data:
    alertmanager.yaml:
      strategy: Yaml
      # Routes here stand before the teams'. Give the receiver the platform's own address.
      init: |
        route:
          receiver: platform
          group_by: [namespace, alertname]
        receivers:
        - name: platform
      paths:
        - path: /receivers
          identity: [name]
      fragment:
        description: >-
          Routes for the alerts of your namespace, and the webhook or PagerDuty receivers that they use. Name each
          receiver <your namespace>/<name>.
        example: |
          route:
            routes:
            - receiver: {namespace}/chat
              matchers: ['namespace="{namespace}"']
          receivers:
          - name: {namespace}/chat
            webhook_configs:
            - url: https://chat.example.com/hooks/{namespace}
              http_config: {follow_redirects: false}
        maxBytes: 8192
        # The validator judges the values. Any other field could silence other teams or read the pod's files.
        jsonSchema: |
          type: object
          additionalProperties: false
          properties:
            route:
              type: object
              additionalProperties: false
              properties:
                routes:
                  type: array
                  items:
                    type: object
                    required: [receiver, matchers]
                    additionalProperties: false
                    properties:
                      receiver: {type: string}
                      continue: {type: boolean}
                      repeat_interval: {type: string, pattern: "^[1-9][0-9]?[mh]$"}
                      group_wait: {}
                      group_interval: {}
                      group_by: {}
                      matchers: {type: array, items: {type: string}}
            receivers:
              type: array
              items:
                type: object
                required: [name]
                additionalProperties: false
                properties:
                  name: {type: string}
                  webhook_configs:
                    type: array
                    items:
                      type: object
                      required: [url]
                      additionalProperties: false
                      properties:
                        url: {type: string, pattern: "^https://[a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?(/[A-Za-z0-9/._~?=&-]*)?$"}
                        send_resolved: {type: boolean}
                        http_config: {const: {follow_redirects: false}}
                  pagerduty_configs:
                    type: array
                    items:
                      type: object
                      required: [routing_key]
                      additionalProperties: false
                      properties:
                        routing_key: {type: string, pattern: "^[A-Za-z0-9]+$"}
        rules:
          - each: /receivers
            rule: self.name.matches('^' + source.namespace + '/[a-z0-9-]+$')
            message: a receiver's name must be <your namespace>/<name>
          - each: /route/routes
            rule: ('namespace="' + source.namespace + '"') in self.matchers
            action: Evict
            message: a route must have the matcher namespace="<your namespace>", with no spaces
          # A webhook without its own gets global.http_config, and would send your credentials to the team's address.
          - each: /receivers/*/webhook_configs
            rule: has(self.http_config)
            action: Evict
            message: "a webhook must have http_config: {follow_redirects: false}"
          # Otherwise a team could send its alerts to another team's receiver.
          - rule: >-
              !has(self.route) || !has(self.route.routes) ||
              self.route.routes.all(route, has(self.receivers) && self.receivers.exists(it, it.name == route.receiver))
            message: a route's receiver must be in the same fragment
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: alertmanager
  namespace: monitoring
spec:
  serviceAccountName: alertmanager-merger
  selector:
    merge-into: alertmanager
  source:
    kind: Secret
    data: alertmanager.yaml
  target:
    name: alertmanager
    data: alertmanager.yaml
