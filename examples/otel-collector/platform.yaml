apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: otel-collector
  namespace: monitoring
spec:
  target: otel-collector
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 50, maxFragments: 5}
  reservedBytes: 65536
  publishContract: true
  # Put the version that you run here.
  validator:
    image: otel/opentelemetry-collector-contrib:0.135.0
    command: [/otelcol-contrib, validate, --config=config.yaml]
  data:
    config.yaml:
      strategy: Yaml
      # The connector needs one route of its own, for the time when no team has any.
      init: |
        receivers:
          otlp:
            protocols:
              grpc:
                endpoint: 0.0.0.0:4317
        exporters:
          debug: {}
        connectors:
          routing:
            table:
            - condition: attributes["k8s.namespace.name"] == "monitoring"
              pipelines: [traces/platform]
        service:
          pipelines:
            traces:
              receivers: [otlp]
              exporters: [routing]
            traces/platform:
              receivers: [routing]
              exporters: [debug]
      paths:
        - {path: /exporters/*, atomic: true}
        - {path: /processors/*, atomic: true}
        - {path: /service/pipelines/*, atomic: true}
        - {path: /connectors/routing/table, identity: [condition]}
      fragment:
        description: >-
          A pipeline for the traces of your namespace, with its processors and exporters. Name each
          <type>/<your namespace>_<name>.
        example: |
          exporters:
            otlphttp/{namespace}_main:
              endpoint: https://traces.example.com
          connectors:
            routing:
              table:
              - condition: attributes["k8s.namespace.name"] == "{namespace}"
                pipelines: [traces/{namespace}_main]
          service:
            pipelines:
              traces/{namespace}_main:
                receivers: [routing]
                exporters: [otlphttp/{namespace}_main]
        maxBytes: 8192
        # The Collector judges the values. It would replace ${env:NAME} or ${file:PATH} in any of them with a secret of
        # the pod, so no text may have a dollar sign. An exporter has no field that reads a file or uses your credentials.
        jsonSchema: |
          $defs:
            plain:
              pattern: '^[^$]*$'
              propertyNames: {pattern: '^[^$]*$'}
              additionalProperties: {$ref: '#/$defs/plain'}
              items: {$ref: '#/$defs/plain'}
            names: {type: array, items: {type: string}}
          allOf: [{$ref: '#/$defs/plain'}]
          type: object
          additionalProperties: false
          properties:
            processors: {type: object}
            exporters:
              type: object
              additionalProperties:
                type: object
                propertyNames: {enum: [endpoint, compression, timeout, headers, retry_on_failure]}
            connectors:
              type: object
              additionalProperties: false
              properties:
                routing:
                  type: object
                  additionalProperties: false
                  properties:
                    table:
                      type: array
                      items:
                        type: object
                        required: [condition, pipelines]
                        additionalProperties: false
                        properties:
                          condition: {type: string}
                          pipelines: {$ref: '#/$defs/names'}
            service:
              type: object
              additionalProperties: false
              properties:
                pipelines:
                  type: object
                  additionalProperties:
                    type: object
                    required: [receivers, exporters]
                    additionalProperties: false
                    properties:
                      receivers: {$ref: '#/$defs/names'}
                      processors: {$ref: '#/$defs/names'}
                      exporters: {$ref: '#/$defs/names'}
        rules:
          - each: /exporters
            rule: key.matches('^otlp(http)?/' + source.namespace + '_[a-z0-9-]+$')
            message: an exporter's name must be otlp/<your namespace>_<name> or otlphttp/<your namespace>_<name>
          - each: /processors
            rule: key.matches('^(batch|attributes|filter|probabilistic_sampler)/' + source.namespace + '_[a-z0-9-]+$')
            message: a processor must be batch, attributes, filter or probabilistic_sampler, named <type>/<your namespace>_<name>
          - each: /service/pipelines
            rule: >-
              ([key] + self.exporters + (has(self.processors) ? self.processors : []))
              .all(name, name.matches('^[a-z_]+/' + source.namespace + '_[a-z0-9-]+$')) && key.startsWith('traces/')
            action: Evict
            message: a pipeline must be named traces/<your namespace>_<name>, and use only your processors and exporters
          # Deleting a fragment that another one refers to would make every team's changes wait.
          - rule: >-
              !has(self.service) || !has(self.service.pipelines) || self.service.pipelines.all(name,
              self.service.pipelines[name].exporters.all(used, has(self.exporters) && used in self.exporters) &&
              (!has(self.service.pipelines[name].processors) ||
              self.service.pipelines[name].processors.all(used, has(self.processors) && used in self.processors)))
            message: a pipeline's processors and exporters must be in the same fragment
          - rule: >-
              (has(self.service) && has(self.service.pipelines) ? self.service.pipelines.map(name, name) : []).size() ==
              (has(self.connectors) ? self.connectors.routing.table[0].pipelines : []).size() &&
              (!has(self.connectors) || self.connectors.routing.table[0].pipelines.all(name, name in self.service.pipelines))
            message: a fragment's route must lead to all of its pipelines, and to no other
          # With the receiver otlp, a pipeline would get every team's traces.
          - each: /service/pipelines
            rule: self.receivers == ['routing']
            action: Evict
            message: "a pipeline must have receivers: [routing]"
          - each: /connectors/routing/table
            rule: >-
              self.condition == 'attributes["k8s.namespace.name"] == "' + source.namespace + '"' &&
              self.pipelines.all(name, name.startsWith('traces/' + source.namespace + '_'))
            action: Evict
            message: a route must lead from attributes["k8s.namespace.name"] == "<your namespace>" to your pipelines
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: pipelines
  namespace: monitoring
spec:
  selector:
    merge-into: otel-collector
  source:
    data: config.yaml
  target:
    name: otel-collector
    data: config.yaml
