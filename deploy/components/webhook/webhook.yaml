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
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kube-node-lease, kube-public, cmmc-system]
    matchConditions:
      # Not all of system:, which has tenants' service accounts, and the administrator of k3s and OpenShift.
      - name: not-the-control-plane
        expression: >-
          !request.userInfo.username.matches('^system:(apiserver$|kube-|node:|serviceaccount:kube-system:)')
      - name: not-the-controller
        expression: request.userInfo.username != 'system:serviceaccount:cmmc-system:cmmc-controller-manager'
      - name: labelled-and-not-a-contract
        expression: has(object.metadata.labels) && !('config.cmmc.k8s.cash.app/contract' in object.metadata.labels)
      # The controller may write a target as another service account.
      - name: not-a-target
        expression: >-
          !has(object.metadata.annotations) || !('config.cmmc.k8s.cash.app/ledger' in object.metadata.annotations)
      - name: changes-data-or-labels
        expression: >-
          oldObject == null ||
          (has(object.data) ? object.data : {}) != (has(oldObject.data) ? oldObject.data : {}) ||
          (has(object.binaryData) ? object.binaryData : {}) != (has(oldObject.binaryData) ? oldObject.binaryData : {}) ||
          (has(object.metadata.labels) ? object.metadata.labels : {}) !=
          (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {})
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
  # Apart, because a MergeTarget needs no labels and may be in kube-system.
  - name: mergetargets.validate.config.cmmc.k8s.cash.app
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: system, path: /validate}
    matchConditions:
      - name: changes-the-spec
        expression: oldObject == null || (has(object.spec) && (!has(oldObject.spec) || object.spec != oldObject.spec))
    rules:
      - apiGroups: [config.cmmc.k8s.cash.app]
        apiVersions: [v1beta1]
        resources: [mergetargets]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: webhook
  annotations:
    cert-manager.io/inject-ca-from: cmmc-system/cmmc-webhook
webhooks:
  - name: mutate.config.cmmc.k8s.cash.app
    admissionReviewVersions: [v1]
    # No target's owner may depend on cmmc to write it. The controller puts back what an update drops.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: system, path: /mutate}
    matchConditions:
      - name: is-a-target
        expression: >-
          [object, oldObject].exists(version,
          has(version.metadata.annotations) && 'config.cmmc.k8s.cash.app/ledger' in version.metadata.annotations)
      # The controller has nothing to give back where nobody else writes.
      - name: has-another-writer
        expression: >-
          !has(request.options.fieldManager) || request.options.fieldManager != 'cmmc' ||
          (has(oldObject.metadata.managedFields) &&
          oldObject.metadata.managedFields.exists(entry, !has(entry.manager) || entry.manager != 'cmmc'))
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}
