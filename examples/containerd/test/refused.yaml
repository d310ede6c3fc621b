# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: every-registry, namespace: team-b, labels: {merge-into: containerd}, annotations: {refused: Rule}}
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."*"]
    endpoint = ["https://cache.team-b.example"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: registry-of-team-a, namespace: team-b, labels: {merge-into: containerd}, annotations: {refused: Rule}}
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."team-a.images.example"]
    endpoint = ["https://cache.team-b.example"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: no-tls, namespace: team-b, labels: {merge-into: containerd}, annotations: {refused: Schema}}
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."team-b.images.example"]
    endpoint = ["http://cache.team-b.example"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: no-header, namespace: team-b, labels: {merge-into: containerd}, annotations: {refused: Schema}}
data:
  config.toml: |
    root = "/tmp"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: open-quote, namespace: team-b, labels: {merge-into: containerd}, annotations: {refused: Syntax}}
data:
  config.toml: |
    root = "/tmp
---
apiVersion: v1
kind: ConfigMap
metadata: {name: second-mirror, namespace: team-b, labels: {merge-into: containerd}, annotations: {refused: Conflict}}
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."team-b.images.example"]
    endpoint = ["https://other.team-b.example"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: mirrors, namespace: outsider, labels: {merge-into: containerd}, annotations: {refused: NotAllowed}}
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."outsider.images.example"]
    endpoint = ["https://cache.example"]
