# What a cluster has before the recipe. Never apply this to a real one.
apiVersion: v1
kind: Namespace
metadata:
  name: traefik
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: routes
  namespace: traefik
data:
  routes.toml: |
    # Kept by the platform team.
    [http.routers.home]
    rule = "Host(`example.com`)"
    service = "home"

    [[http.services.home.loadBalancer.servers]]
    url = "http://home.platform.svc.cluster.local"
