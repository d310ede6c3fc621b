apiVersion: v1
kind: Secret
metadata:
  name: alert-routes
  namespace: team-b
  labels:
    merge-into: alertmanager
stringData:
  alertmanager.yaml: |
    route:
      routes:
      - receiver: team-b/chat
        matchers: ['namespace="team-b"']
        repeat_interval: 12h
    receivers:
    - name: team-b/chat
      webhook_configs:
      - url: https://chat.example.com/hooks/example-token
        http_config: {follow_redirects: false}
