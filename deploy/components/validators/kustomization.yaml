# Lets spec.validator run, in a namespace of its own. Use it in a Kustomization that has the installation as a resource
# and no `namespace`, which would move these objects too. It assumes the names that `deploy` gives.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - namespace.yaml
  - role.yaml
patches:
  - target: {kind: Deployment, name: controller-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CMMC_VALIDATOR_NAMESPACE, value: cmmc-validators}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: CMMC_VALIDATOR_IMAGES
          # The images of the recipes.
          value: prom/prometheus,prom/alertmanager,prom/blackbox-exporter,coredns/coredns,otel/opentelemetry-collector-contrib,cloudflare/cloudflared
