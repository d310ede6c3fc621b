apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: java-logging
  namespace: jobs
spec:
  target: logging
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 20, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    logging.properties:
      strategy: Properties
      fragment:
        description: The levels of your loggers, whose names are tenant.<your namespace> or start with that and a dot.
        example: |
          tenant.{namespace}.level = FINE
        maxBytes: 4096
        # Other keys, such as handlers and config, name classes that Java would load.
        rules:
          - each: ""
            rule: key.matches(r'^tenant\.' + source.namespace + r'(\.[A-Za-z0-9_]+)*\.level$')
            action: Evict
            message: a key must be tenant.<your namespace>.level, or tenant.<your namespace>.<logger>.level
          - each: ""
            rule: self in ['OFF', 'SEVERE', 'WARNING', 'INFO', 'CONFIG', 'FINE']
            message: a level is one of OFF, SEVERE, WARNING, INFO, CONFIG and FINE
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: java-logging
  namespace: jobs
spec:
  selector:
    merge-into: java-logging
  source:
    data: logging.properties
  target:
    name: java-logging
    data: logging.properties
