apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata: {name: prometheus, namespace: monitoring}
spec:
  target: prometheus
  createTarget: false
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector: {matchLabels: {scraped: "true"}}
  validator:
    image: prom/prometheus
    command: [promtool, check, config, prometheus.yml]
    shareOutput: true
  data:
    prometheus.yml:
      strategy: Yaml
      paths: [{path: /scrape_configs, identity: [job_name]}]
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata: {name: jobs, namespace: monitoring}
spec:
  selector: {merge-into: prometheus}
  source: {data: prometheus.yml}
  target: {name: prometheus, data: prometheus.yml}
---
apiVersion: v1
kind: Namespace
metadata: {name: cart, labels: {scraped: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: search, labels: {scraped: "true"}}
