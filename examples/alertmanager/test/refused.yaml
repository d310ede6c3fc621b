# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: Secret
metadata: {name: all-alerts, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Rule}}
stringData:
  alertmanager.yaml: |
    route: {routes: [{receiver: team-b/x, matchers: ['severity="critical"']}]}
    receivers: [{name: team-b/x}]
---
apiVersion: v1
kind: Secret
metadata: {name: missing-receiver, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Rule}}
stringData:
  alertmanager.yaml: |
    route: {routes: [{receiver: team-b/typo, matchers: ['namespace="team-b"']}]}
    receivers: [{name: team-b/x}]
---
apiVersion: v1
kind: Secret
metadata: {name: foreign-receiver, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Rule}}
stringData:
  alertmanager.yaml: |
    route: {routes: [{receiver: team-a/x, matchers: ['namespace="team-b"']}]}
    receivers: [{name: team-a/x}]
---
apiVersion: v1
kind: Secret
metadata: {name: inhibits, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Schema}}
stringData:
  alertmanager.yaml: |
    inhibit_rules: [{equal: [alertname]}]
---
apiVersion: v1
kind: Secret
metadata: {name: reads-a-file, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Schema}}
stringData:
  alertmanager.yaml: |
    receivers: [{name: team-b/x, webhook_configs: [{url_file: /etc/token, http_config: {follow_redirects: false}}]}]
---
apiVersion: v1
kind: Secret
metadata: {name: same-name, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Conflict}}
stringData:
  alertmanager.yaml: |
    receivers: [{name: team-b/chat}]
---
apiVersion: v1
kind: Secret
metadata: {name: alert-routes, namespace: outsider, labels: {merge-into: alertmanager}, annotations: {refused: NotAllowed}}
stringData:
  alertmanager.yaml: |
    route:
      routes:
      - receiver: outsider/chat
        matchers: ['namespace="outsider"']
        repeat_interval: 12h
    receivers:
    - name: outsider/chat
      webhook_configs:
      - url: https://chat.example.com/hooks/example-token
---
apiVersion: v1
kind: Secret
metadata: {name: tag-that-takes-the-list, namespace: team-a, labels: {merge-into: alertmanager}, annotations: {refused: Syntax}}
stringData:
  alertmanager.yaml: |
    route: {routes: !x []}
---
apiVersion: v1
kind: Secret
metadata: {name: inherits-credentials, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Rule}}
stringData:
  alertmanager.yaml: |
    receivers: [{name: team-b/x, webhook_configs: [{url: "https://chat.example.com"}]}]
---
apiVersion: v1
kind: Secret
metadata: {name: inherits-through-null, namespace: team-b, labels: {merge-into: alertmanager}, annotations: {refused: Schema}}
stringData:
  alertmanager.yaml: |
    receivers: [{name: team-b/x, webhook_configs: [{url: "https://chat.example.com", http_config: null}]}]
