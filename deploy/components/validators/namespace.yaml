apiVersion: v1
kind: Namespace
metadata:
  name: cmmc-validators
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: cmmc-validators
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Eight validators run at a time. The rest is room for those that are being deleted.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: validators
  namespace: cmmc-validators
spec:
  hard:
    count/pods: "40"
    count/secrets: "40"
    limits.cpu: "16"
    limits.memory: 8Gi
