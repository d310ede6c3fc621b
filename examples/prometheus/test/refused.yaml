# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-name, namespace: team-b, labels: {merge-into: prometheus}, annotations: {refused: Rule}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-a/x, sample_limit: 10}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: reads-a-file, namespace: team-b, labels: {merge-into: prometheus}, annotations: {refused: Schema}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-b/x, sample_limit: 10, bearer_token_file: /var/run/secrets/token}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sets-global, namespace: team-b, labels: {merge-into: prometheus}, annotations: {refused: Schema}}
data:
  prometheus.yml: |
    remote_write: [{url: 'https://metrics.example.com'}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-pods, namespace: team-b, labels: {merge-into: prometheus}, annotations: {refused: Rule}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-b/x, sample_limit: 10, kubernetes_sd_configs: [{role: pod, namespaces: {names: [team-a]}}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-service, namespace: team-b, labels: {merge-into: prometheus}, annotations: {refused: Rule}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-b/x, sample_limit: 10, static_configs: [{targets: ['shop.team-a.svc:80']}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: taken-name, namespace: team-b, labels: {merge-into: prometheus}, annotations: {refused: Conflict}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: team-b/api, sample_limit: 10}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scrape-configs, namespace: outsider, labels: {merge-into: prometheus}, annotations: {refused: NotAllowed}}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: outsider/x, sample_limit: 10}]
