# What a cluster has before the recipe. Never apply this to a real one.
apiVersion: v1
kind: Namespace
metadata:
  name: jobs
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: logging
  namespace: jobs
data:
  logging.properties: |
    # Kept by the platform team.
    handlers = java.util.logging.ConsoleHandler
    .level = INFO
