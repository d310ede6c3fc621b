# Makes the webhook answer only callers with a client certificate. It goes right after `webhook`, and needs a ConfigMap
# `cmmc-webhook-client-ca` with the authority in `ca.crt`. docs/security.md says how to give the API server its certificate.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: controller-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_WEBHOOK_CLIENT_CA, value: /etc/cmmc/client-ca/ca.crt}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: client-ca, mountPath: /etc/cmmc/client-ca, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: client-ca, configMap: {name: cmmc-webhook-client-ca}}
