# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: mesh-wide, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Schema}}
data:
  mesh: |
    trustDomain: team-b
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-service, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Rule}}
data:
  mesh: |
    extensionProviders: [{name: team-b-x, envoyExtAuthzGrpc: {service: team-b/a.team-a.svc.cluster.local, port: 80}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: built-in-name, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Rule}}
data:
  mesh: |
    extensionProviders: [{name: prometheus, opentelemetry: {service: team-b/a.team-b.svc.cluster.local, port: 80}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: field-of-another-kind, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Schema}}
data:
  mesh: |
    extensionProviders: [{name: team-b-x, opentelemetry: {service: team-b/a.team-b.svc.cluster.local, port: 80, timeout: 1s}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: same-name, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Conflict}}
data:
  mesh: |
    extensionProviders: [{name: team-b-traces, opentelemetry: {service: team-b/a.team-b.svc.cluster.local, port: 80}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio-providers, namespace: outsider, labels: {merge-into: istio}, annotations: {refused: NotAllowed}}
data:
  mesh: |
    extensionProviders:
    - name: outsider-traces
      opentelemetry:
        service: collector.outsider.svc.cluster.local
        port: 4317
---
apiVersion: v1
kind: ConfigMap
metadata: {name: name-of-team-a-b, namespace: team-a, labels: {merge-into: istio}, annotations: {refused: Rule}}
data:
  mesh: |
    extensionProviders: [{name: team-a-b-oauth, envoyExtAuthzGrpc: {service: team-a/a.team-a.svc.cluster.local, port: 80}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foreign-service-entry, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Rule}}
data:
  mesh: |
    extensionProviders: [{name: team-b-x, envoyExtAuthzGrpc: {service: team-a/a.team-b.svc.cluster.local, port: 80}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: host-of-any-namespace, namespace: team-b, labels: {merge-into: istio}, annotations: {refused: Rule}}
data:
  mesh: |
    extensionProviders: [{name: team-b-x, envoyExtAuthzGrpc: {service: a.team-b.svc.cluster.local, port: 80}}]
