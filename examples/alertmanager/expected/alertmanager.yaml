route:
  receiver: platform
  group_by:
  - namespace
  - alertname
  routes:
  - receiver: team-a/pager
    matchers:
    - 'namespace="team-a"'
    - 'severity="critical"'
  - receiver: team-b/chat
    matchers:
    - 'namespace="team-b"'
    repeat_interval: 12h
receivers:
- name: platform
- name: team-a/pager
  pagerduty_configs:
  - routing_key: exampleKey
- name: team-b/chat
  webhook_configs:
  - url: https://chat.example.com/hooks/example-token
    http_config:
      follow_redirects: false
