apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: webhook
  namespace: system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cmmc
      control-plane: controller-manager
  policyTypes: [Ingress]
  ingress:
    # No selector names the API server on every cluster. Add a `from` with its addresses, as docs/security.md shows.
    - ports: [{port: 9443}]
    # The metrics and the probes.
    - ports: [{port: 8080}, {port: 8081}]
