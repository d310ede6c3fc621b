# Each of these passes every rule, and only the validator refuses it.
apiVersion: v1
kind: Secret
metadata: {name: bad-regex, namespace: team-b, labels: {merge-into: alertmanager}}
stringData:
  alertmanager.yaml: |
    route:
      routes: [{receiver: team-b/quiet, matchers: ['namespace="team-b"', 'alertname=~"("']}]
    receivers: [{name: team-b/quiet}]
