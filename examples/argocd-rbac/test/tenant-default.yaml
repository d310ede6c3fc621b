# A tenant with the name of Argo CD's own project. Never apply this to a real cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: default
  labels:
    tenant: "true"
