apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-providers
  namespace: team-a
  labels:
    merge-into: istio
data:
  mesh: |
    extensionProviders:
    - name: team-a-oauth
      envoyExtAuthzHttp:
        service: team-a/oauth2-proxy.team-a.svc.cluster.local
        port: 4180
        includeRequestHeadersInCheck: [authorization, cookie]
        headersToUpstreamOnAllow: [x-auth-request-user]
