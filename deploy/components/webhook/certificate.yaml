apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: webhook
  namespace: system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: webhook
  namespace: system
spec:
  secretName: cmmc-webhook
  dnsNames: [cmmc-webhook.cmmc-system.svc]
  issuerRef: {kind: Issuer, name: cmmc-webhook}
