# Each of these passes every rule, and only the validator refuses it.
apiVersion: v1
kind: ConfigMap
metadata: {name: long-timeout, namespace: team-b, labels: {merge-into: prometheus}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-b/slow, sample_limit: 10, scrape_timeout: 60s}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: bad-regex, namespace: team-b, labels: {merge-into: prometheus}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-b/regex, sample_limit: 10, relabel_configs: [{regex: '(', action: labeldrop}]}]
