apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: controller-manager-budget
  namespace: system
spec:
  # Unlike minAvailable, this lets a node drain when there is only one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: cmmc
      control-plane: controller-manager
