# Each of these passes every rule, and only the validator refuses it.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-duration, namespace: team-b, labels: {merge-into: blackbox-exporter}}
data:
  blackbox.yaml: |
    modules: {team-b_slow: {prober: http, timeout: soon}}
