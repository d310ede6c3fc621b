# What matters of the Go controller's installation: CRDs that prune every other field, and its rights.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mergesources.config.cmmc.k8s.cash.app}
spec:
  group: config.cmmc.k8s.cash.app
  scope: Namespaced
  names: {kind: MergeSource, plural: mergesources}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                selector: {type: object, additionalProperties: {type: string}}
                namespaceSelector: {type: object, additionalProperties: {type: string}}
                source: {type: object, properties: {data: {type: string}}}
                target: {type: object, properties: {name: {type: string}, data: {type: string}}}
            status:
              type: object
              properties:
                output: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mergetargets.config.cmmc.k8s.cash.app}
spec:
  group: config.cmmc.k8s.cash.app
  scope: Namespaced
  names: {kind: MergeTarget, plural: mergetargets}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                target: {type: string}
                data:
                  type: object
                  additionalProperties: {type: object, properties: {init: {type: string}, jsonSchema: {type: string}}}
            status:
              type: object
              properties:
                newlyCreated: {type: string}
                data:
                  type: object
                  additionalProperties: {type: object, properties: {init: {type: string}, newlyCreated: {type: string}}}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer}
---
apiVersion: v1
kind: Namespace
metadata: {name: cmmc-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: cmmc-system, name: cmmc-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cmmc-manager-role}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - apiGroups: [config.cmmc.k8s.cash.app]
    resources: [mergesources, mergetargets, mergesources/status, mergetargets/status]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cmmc-manager-rolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cmmc-manager-role}
subjects: [{kind: ServiceAccount, namespace: cmmc-system, name: cmmc-controller-manager}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: cmmc-system, name: cmmc-leader-election-role}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: cmmc-system, name: cmmc-leader-election-rolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cmmc-leader-election-role}
subjects: [{kind: ServiceAccount, namespace: cmmc-system, name: cmmc-controller-manager}]
