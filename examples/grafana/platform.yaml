apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: dashboards
  namespace: monitoring
spec:
  target: team-dashboards
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 262144, maxEntries: 20, maxFragments: 20}
  reservedBytes: 65536
  publishContract: true
  data:
    "*.json":
      strategy: Json
      # A dashboard is one entry, so that two never blend.
      paths:
        - path: ""
          atomic: true
      fragment:
        description: >-
          Grafana dashboards, one in each key. In the key example.json, the uid must be <your namespace>_example, and
          the title must end with the uid in brackets.
        example: |
          {
            "uid": "{namespace}_example",
            "title": "Example ({namespace}_example)",
            "panels": []
          }
        maxBytes: 131072
        jsonSchema: |
          type: object
          required: [uid, title]
          properties:
            uid: {type: string, maxLength: 40, pattern: "^[a-z0-9_-]+$"}
            title: {type: string}
        # Grafana stops updating all of a provider's dashboards when two share a uid or a title.
        rules:
          - rule: self.uid + '.json' == source.namespace + '_' + source.key
            message: uid must be <your namespace>_<the key without .json>
          - rule: self.title.endsWith(' (' + self.uid + ')')
            message: title must end with the uid in brackets, as in Orders (team-a_orders)
          # With this field, newer versions take the uid and the title from elsewhere.
          - rule: "!has(self.apiVersion)"
            message: give the classic dashboard model, with no apiVersion
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: dashboards
  namespace: monitoring
spec:
  selector:
    merge-into: grafana
  source:
    data: "*.json"
  target:
    name: dashboards
    data: "{namespace}_{key}"
