# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: anonymous-access, namespace: team-b, labels: {merge-into: grafana-ini}, annotations: {refused: Rule}}
data:
  grafana.ini: |
    [auth.anonymous]
    enabled = true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: log-level, namespace: team-b, labels: {merge-into: grafana-ini}, annotations: {refused: Rule}}
data:
  grafana.ini: |
    [log]
    level = debug
---
apiVersion: v1
kind: ConfigMap
metadata: {name: no-section, namespace: team-b, labels: {merge-into: grafana-ini}, annotations: {refused: Rule}}
data:
  grafana.ini: |
    app_mode = development
---
apiVersion: v1
kind: ConfigMap
metadata: {name: reads-a-file, namespace: team-b, labels: {merge-into: grafana-ini}, annotations: {refused: Schema}}
data:
  grafana.ini: |
    [plugin.team-b-x-app]
    setting_a = $__file{/etc/passwd}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plugin-of-team-a, namespace: team-b, labels: {merge-into: grafana-ini}, annotations: {refused: Rule}}
data:
  grafana.ini: |
    [plugin.team-a-orders-app]
    setting_b = 1
---
apiVersion: v1
kind: ConfigMap
metadata: {name: open-quote, namespace: team-b, labels: {merge-into: grafana-ini}, annotations: {refused: Syntax}}
data:
  grafana.ini: |
    [plugin.team-b-x-app]
    setting_a = """
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: outsider, labels: {merge-into: grafana-ini}, annotations: {refused: NotAllowed}}
data:
  grafana.ini: |
    [plugin.outsider-x-app]
    setting_a = 1
