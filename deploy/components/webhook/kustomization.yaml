# Keeps the merged entries when Helm or the like writes a target, and refuses bad fragments and settings at
# `kubectl apply`. It needs cert-manager, and a Kustomization with
# `namespace: cmmc-system` and `namePrefix: cmmc-`, which the certificate's names assume.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - webhook.yaml
  - certificate.yaml
  - network-policy.yaml
patches:
  - target: {kind: Deployment, name: controller-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_WEBHOOK_BIND_ADDRESS, value: ":9443"}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_WEBHOOK_CERT_DIR, value: /etc/cmmc/webhook}
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: {name: webhook, containerPort: 9443}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: webhook, mountPath: /etc/cmmc/webhook, readOnly: true}]
      - op: add
        path: /spec/template/spec/volumes
        value: [{name: webhook, secret: {secretName: cmmc-webhook}}]
