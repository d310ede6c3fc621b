# Only the platform team may set this label.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    tenant: "true"
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
  labels:
    tenant: "true"
