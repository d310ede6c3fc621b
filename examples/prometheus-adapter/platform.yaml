apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: adapter-rules
  namespace: monitoring
spec:
  target: adapter-rules
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 32768, maxEntries: 50, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    config.yaml:
      strategy: Yaml
      # Your own rules go last. Of two rules that give a metric one name, the adapter uses the later.
      footer: |
        rules:
        - seriesQuery: 'http_requests_total{namespace!="",pod!=""}'
          resources:
            template: <<.Resource>>
          name:
            as: http_requests
          metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
      fragment:
        description: >-
          Rules that turn series of your pods into custom metrics for autoscaling. Name each metric
          <your namespace>_<name>.
        example: |
          rules:
          - seriesQuery: 'jobs_waiting{namespace="{namespace}",pod!=""}'
            resources:
              overrides:
                namespace: {resource: namespace}
                pod: {resource: pod}
            name:
              as: {namespace}_jobs_waiting
            metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
        maxBytes: 16384
        # The adapter does not start with a field that it does not know.
        jsonSchema: |
          type: object
          additionalProperties: false
          properties:
            rules:
              type: array
              items:
                type: object
                required: [seriesQuery, resources, name, metricsQuery]
                additionalProperties: false
                properties:
                  seriesQuery: {type: string}
                  metricsQuery: {type: string}
                  resources:
                    const: {overrides: {namespace: {resource: namespace}, pod: {resource: pod}}}
                  name:
                    type: object
                    required: [as]
                    additionalProperties: false
                    properties:
                      as: {type: string}
        rules:
          # The prefix keeps teams apart. An identity would not do, since your own rules need have no name.
          - each: /rules
            rule: self.name['as'].matches('^' + source.namespace + '_[a-z0-9_]+$')
            message: name.as must be <your namespace>_<name>
          # One query that Prometheus refuses stops the discovery of all metrics, and these words name no series.
          - each: /rules
            rule: >-
              self.seriesQuery.matches(r'^[a-zA-Z_:][a-zA-Z0-9_:]*\{namespace="' + source.namespace + r'", ?pod!=""\}$') &&
              !self.seriesQuery.matches(r'(?i)^(inf|nan|on|bool|ignoring|group_left|group_right|atan2)\{')
            action: Evict
            message: seriesQuery must be <metric>{namespace="<your namespace>",pod!=""}
          # Free text could read other teams' series, or be a template that keeps the adapter from starting.
          - each: /rules
            rule: >-
              self.metricsQuery.replace('<<.Series>>{<<.LabelMatchers>>}', '@')
              .matches(r'^(sum|avg|min|max)\((@|rate\(@\[[1-9][0-9]?[sm]\]\))\) by \(<<\.GroupBy>>\)$') &&
              !self.metricsQuery.contains('@')
            action: Evict
            message: metricsQuery must be like sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>); rate is optional
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: adapter-rules
  namespace: monitoring
spec:
  selector:
    merge-into: prometheus-adapter
  source:
    data: config.yaml
  target:
    name: adapter-rules
    data: config.yaml
