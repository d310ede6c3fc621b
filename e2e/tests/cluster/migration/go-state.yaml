# Objects in the shapes that the Go controller leaves, with fragments in the arbitrary order that it joins them in.
# `gateway` extends a ConfigMap that held `routes` and `timeout`. `inventory` made its own, and holds `owners` because
# green's fragment is no longer a list of strings.
{apiVersion: v1, kind: Namespace, metadata: {name: infra}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: blue}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: green}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: infra
  name: gateway
  annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: infra/gateway}
data:
  timeout: "30s"
  routes: "- /status\n- /green\n- /green/api\n- /blue\n"
  admins: "# admins\n- green-oncall\n"
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: infra
  name: inventory
  annotations: {config.cmmc.k8s.cash.app/managed-by-merge-target: infra/inventory}
data:
  zones: "- west\n- east\n"
  owners: "- green-team\n- blue-team\n"
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: blue
  name: part
  labels: {shares: settings}
  annotations: {config.cmmc.k8s.cash.app/watched-by-merge-source: "infra/routes,infra/zones,infra/admins,infra/owners"}
data:
  routes: "- /blue\n"
  zones: "- east\n"
  owners: "- blue-team\n"
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: green
  name: part
  labels: {shares: settings}
  annotations: {config.cmmc.k8s.cash.app/watched-by-merge-source: "infra/routes,infra/zones,infra/admins,infra/owners"}
data:
  routes: "- /green\n- /green/api\n"
  admins: "- green-oncall\n"
  zones: "- west\n"
  owners: "- 404\n"
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  namespace: infra
  name: routes
  finalizers: [config.cmmc.k8s.cash.app/merge-source-finalizer]
spec: {selector: {shares: settings}, source: {data: routes}, target: {name: gateway, data: routes}}
status:
  output: "- /green\n- /green/api\n- /blue\n"
  conditions:
    - type: Ready
      status: "True"
      reason: outputAccumulated
      message: Data from 2 ConfigMap(s) accumulated.
      lastTransitionTime: "2024-03-01T09:00:00Z"
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  namespace: infra
  name: admins
  finalizers: [config.cmmc.k8s.cash.app/merge-source-finalizer]
spec: {selector: {shares: settings}, source: {data: admins}, target: {name: gateway, data: admins}}
status:
  output: "- green-oncall\n"
  conditions:
    - type: Ready
      status: "True"
      reason: outputAccumulated
      message: Data from 2 ConfigMap(s) accumulated.
      lastTransitionTime: "2024-03-01T09:00:00Z"
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  namespace: infra
  name: zones
  finalizers: [config.cmmc.k8s.cash.app/merge-source-finalizer]
spec: {selector: {shares: settings}, source: {data: zones}, target: {name: inventory, data: zones}}
status:
  output: "- west\n- east\n"
  conditions:
    - type: Ready
      status: "True"
      reason: outputAccumulated
      message: Data from 2 ConfigMap(s) accumulated.
      lastTransitionTime: "2024-03-01T09:00:00Z"
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  namespace: infra
  name: owners
  finalizers: [config.cmmc.k8s.cash.app/merge-source-finalizer]
spec: {selector: {shares: settings}, source: {data: owners}, target: {name: inventory, data: owners}}
status:
  output: "- blue-team\n- 404\n"
  conditions:
    - type: Ready
      status: "True"
      reason: outputAccumulated
      message: Data from 2 ConfigMap(s) accumulated.
      lastTransitionTime: "2024-03-01T09:00:00Z"
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  namespace: infra
  name: gateway
  finalizers: [config.cmmc.k8s.cash.app/merge-target-finalizer]
spec:
  target: gateway
  data: {routes: {}, admins: {init: "# admins\n"}}
status:
  newlyCreated: "NO"
  data:
    routes: {init: "- /status\n"}
    admins: {init: "# admins\n", newlyCreated: "YES"}
  conditions:
    - type: cmmc/Validation
      status: "True"
      reason: noValidationErrors
      message: 2 MergeSources reporting valid data.
      lastTransitionTime: "2024-03-01T09:00:00Z"
    - type: Ready
      status: "True"
      reason: targetUpdated
      message: Target ConfigMap up to date.
      lastTransitionTime: "2024-03-01T09:00:00Z"
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  namespace: infra
  name: inventory
  finalizers: [config.cmmc.k8s.cash.app/merge-target-finalizer]
spec:
  target: inventory
  data:
    zones: {}
    owners: {jsonSchema: '{"items": {"type": "string"}}'}
status:
  newlyCreated: "YES"
  data: {zones: {newlyCreated: "YES"}, owners: {newlyCreated: "YES"}}
  conditions:
    - type: cmmc/Validation
      status: "False"
      reason: validationErrors
      message: owners is not valid.
      lastTransitionTime: "2024-03-01T09:00:00Z"
    - type: Ready
      status: "Unknown"
      reason: partialUpdate
      message: A key was left as it was.
      lastTransitionTime: "2024-03-01T09:00:00Z"
