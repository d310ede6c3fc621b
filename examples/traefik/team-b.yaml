apiVersion: v1
kind: ConfigMap
metadata:
  name: routes
  namespace: team-b
  labels:
    merge-into: traefik
data:
  routes.toml: |
    [http.routers.team-b_api]
    rule = "Host(`api.team-b.example.com`)"
    service = "team-b_api"

    [[http.services.team-b_api.loadBalancer.servers]]
    url = "http://api.team-b.svc.cluster.local:8080"
