# What a cluster has before the recipe. Never apply this to a real one.
apiVersion: v1
kind: Namespace
metadata:
  name: monitoring
