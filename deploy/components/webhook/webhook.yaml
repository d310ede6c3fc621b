apiVersion: v1
kind: Service
metadata:
  name: webhook
  namespace: system
spec:
  selector:
    app.kubernetes.io/name: cmmc
    control-plane: controller-manager
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: webhook
  annotations:
    cert-manager.io/inject-ca-from: cmmc-system/cmmc-webhook
webhooks:
  - name: validate.config.cmmc.k8s.cash.app
    admissionReviewVersions: [v1]
    # The controller makes the same checks, so no write need wait for it.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: system, path: /validate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
      - apiGroups: [config.cmmc.k8s.cash.app]
        apiVersions: [v1beta1]
        resources: [mergetargets]
        operations: [CREATE, UPDATE]
