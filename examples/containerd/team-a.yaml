apiVersion: v1
kind: ConfigMap
metadata:
  name: containerd
  namespace: team-a
  labels:
    merge-into: containerd
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."team-a.images.example"]
    endpoint = ["https://cache.team-a.example"]
