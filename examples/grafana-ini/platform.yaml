apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: grafana-ini
  namespace: grafana
spec:
  target: grafana-ini
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchExpressions:
        - {key: tenant, operator: In, values: ["true", platform]}
  perNamespace: {maxBytes: 16384, maxEntries: 20, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    grafana.ini:
      strategy: Ini
      dialect: Go
      init: |
        # The defaults. The MergeSource grafana-ini-environment overrides them.
        [log]
        level = info
        mode = console

        [users]
        allow_sign_up = false
        default_theme = dark
      paths:
        - {path: /log, override: true}
        - {path: /users/default_theme, override: true}
      fragment:
        description: Settings of your own plugins, each in a section plugin.<your namespace>-<name>-<app, panel or datasource>.
        example: |
          [plugin.{namespace}-hello-app]
          setting_greeting = hello
        maxBytes: 4096
        exemptNamespaces: [grafana]
        # Grafana expands ${NAME} and $__file{path} in a value, and reads some keys of a plugin's section itself.
        jsonSchema: |
          additionalProperties:
            type: object
            propertyNames: {pattern: "^setting_[a-z0-9_]+$"}
            additionalProperties: {type: string, pattern: "^[A-Za-z0-9 ,./:_-]*$"}
        rules:
          - each: ""
            rule: key.matches(r'^plugin\.' + source.namespace + '-[a-z0-9]+-(app|panel|datasource)$')
            action: Evict
            message: a section must be plugin.<your namespace>-<name>-<app, panel or datasource>, with no hyphen in <name>
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: grafana-ini
  namespace: grafana
spec:
  selector:
    merge-into: grafana-ini
  source:
    data: grafana.ini
  target:
    name: grafana-ini
    data: grafana.ini
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: grafana-ini-environment
  namespace: grafana
spec:
  order: 10
  selector:
    merge-into: grafana-ini-environment
  namespaceSelector:
    tenant: platform
  source:
    data: grafana.ini
  target:
    name: grafana-ini
    data: grafana.ini
