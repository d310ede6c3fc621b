apiVersion: v1
kind: ConfigMap
metadata:
  name: routes
  namespace: team-a
  labels:
    merge-into: traefik
data:
  routes.toml: |
    [http.routers.team-a_shop]
    rule = "Host(`www.team-a.example.com`)"
    service = "team-a_shop"

    [[http.services.team-a_shop.loadBalancer.servers]]
    url = "http://shop.team-a.svc.cluster.local:8080"
