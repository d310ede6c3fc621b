apiVersion: v1
kind: ConfigMap
metadata:
  name: containerd
  namespace: team-b
  labels:
    merge-into: containerd
data:
  config.toml: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."team-b.images.example"]
    endpoint = ["https://cache.team-b.example:5000"]
