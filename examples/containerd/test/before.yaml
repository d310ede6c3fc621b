# What a cluster has before the recipe. Never apply this to a real one.
apiVersion: v1
kind: Namespace
metadata:
  name: nodes
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: containerd
  namespace: nodes
data:
  config.toml: |
    # Kept by the platform team.
    version = 2

    [plugins."io.containerd.grpc.v1.cri".containerd]
    snapshotter = "overlayfs"
