# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-host, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [http.routers.team-b_x]
    rule = "Host(`www.team-a.example.com`)"
    service = "team-b_api"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: every-host, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [http.routers.team-b_x]
    rule = "Host(`x.team-b.example.com`) || PathPrefix(`/`)"
    service = "team-b_api"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-name, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [http.routers.team-a_x]
    rule = "Host(`x.team-b.example.com`)"
    service = "team-b_api"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-service-name, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [[http.services.team-a_x.loadBalancer.servers]]
    url = "http://api.team-b.svc.cluster.local"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-service, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [http.routers.team-b_x]
    rule = "Host(`x.team-b.example.com`)"
    service = "team-a_shop"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: api-of-traefik, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [http.routers.team-b_x]
    rule = "Host(`x.team-b.example.com`)"
    service = "api@internal"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-server, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [[http.services.team-b_x.loadBalancer.servers]]
    url = "http://shop.team-a.svc.cluster.local"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: template, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Rule}}
data:
  routes.toml: |
    [[http.services.team-b_x.loadBalancer.servers]]
    url = "http://api.team-b.svc.cluster.local/{{ env `TOKEN` }}"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty-table, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Schema}}
data:
  routes.toml: |
    [http.routers]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: default-tls, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Schema}}
data:
  routes.toml: |
    [tls.options.default]
    minVersion = "VersionTLS10"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: open-quote, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Syntax}}
data:
  routes.toml: |
    [http.routers.team-b_x]
    rule = "Host
---
apiVersion: v1
kind: ConfigMap
metadata: {name: second-router, namespace: team-b, labels: {merge-into: traefik}, annotations: {refused: Conflict}}
data:
  routes.toml: |
    [http.routers.team-b_api]
    rule = "Host(`x.team-b.example.com`)"
    service = "team-b_api"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: routes, namespace: outsider, labels: {merge-into: traefik}, annotations: {refused: NotAllowed}}
data:
  routes.toml: |
    [http.routers.outsider_x]
    rule = "Host(`x.outsider.example.com`)"
    service = "outsider_x"
