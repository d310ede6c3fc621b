apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: prometheus
  namespace: monitoring
spec:
  target: prometheus-config
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 20, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  # Put the version that you run here.
  validator:
    image: prom/prometheus:v3.5.0
    command: [promtool, check, config, --syntax-only, prometheus.yml]
  data:
    prometheus.yml:
      strategy: Yaml
      init: |
        global:
          scrape_interval: 30s
        scrape_configs:
        - job_name: prometheus
          static_configs:
          - targets: [localhost:9090]
      paths:
        - path: /scrape_configs
          identity: [job_name]
      fragment:
        description: >-
          Scrape jobs for the Pods and Services of your namespace. Name each <your namespace>/<name>.
        example: |
          scrape_configs:
          - job_name: {namespace}/web
            sample_limit: 5000
            kubernetes_sd_configs:
            - role: pod
              namespaces: {names: [{namespace}]}
        maxBytes: 8192
        # promtool judges the values. It knows nothing of tenants, so this leaves out every field that reads a file of
        # the pod, sends a credential, or discovers targets elsewhere.
        jsonSchema: |
          type: object
          additionalProperties: false
          properties:
            scrape_configs:
              type: array
              items:
                type: object
                required: [job_name, sample_limit]
                additionalProperties: false
                properties:
                  job_name: {type: string}
                  sample_limit: {type: integer, minimum: 1, maximum: 50000}
                  scrape_interval: {}
                  scrape_timeout: {}
                  metrics_path: {}
                  scheme: {}
                  params: {}
                  honor_timestamps: {}
                  label_limit: {}
                  target_limit: {}
                  relabel_configs: {}
                  metric_relabel_configs: {}
                  static_configs:
                    type: array
                    items:
                      type: object
                      required: [targets]
                      additionalProperties: false
                      properties:
                        targets: {type: array, items: {type: string}}
                        labels: {}
                  kubernetes_sd_configs:
                    type: array
                    items:
                      type: object
                      required: [role, namespaces]
                      additionalProperties: false
                      properties:
                        role: {enum: [pod, service, endpoints, endpointslice]}
                        selectors: {}
                        namespaces:
                          type: object
                          required: [names]
                          additionalProperties: false
                          properties:
                            names: {type: array}
        rules:
          - each: /scrape_configs
            rule: self.job_name.matches('^' + source.namespace + '/[a-z0-9-]+$')
            message: a job's name must be <your namespace>/<name>
          - each: /scrape_configs/*/kubernetes_sd_configs
            rule: self.namespaces.names == [source.namespace]
            action: Evict
            message: "discovery must have namespaces: {names: [<your namespace>]}"
          - each: /scrape_configs/*/static_configs
            rule: self.targets.all(target, target.matches(r'^[a-z0-9-]+\.' + source.namespace + r'\.svc:[0-9]+$'))
            action: Evict
            message: a target must be <service>.<your namespace>.svc:<port>
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: scrape-configs
  namespace: monitoring
spec:
  selector:
    merge-into: prometheus
  source:
    data: prometheus.yml
  target:
    name: prometheus
    data: prometheus.yml
