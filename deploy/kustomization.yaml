# Install with `kubectl apply -k deploy`. To choose the image, set the one named `controller` in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cmmc-system
namePrefix: cmmc-
resources:
  - crd
  - rbac
  - manager
