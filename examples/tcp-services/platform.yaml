apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: tcp-services
  namespace: ingress-nginx
spec:
  target: tcp-services
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 4096, maxEntries: 10, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    "9*":
      strategy: Copy
      fragment:
        description: A key is a port from 9000 to 9999, and its value is <your namespace>/<service>:<port>.
        example: "{namespace}/database:5432"
        maxBytes: 256
        rules:
          - rule: source.key.matches('^9[0-9]{3}$')
            message: the key must be a port from 9000 to 9999
          - rule: >-
              self.matches('^' + source.namespace + '/[a-z]([a-z0-9-]{0,61}[a-z0-9])?:[1-9][0-9]{0,4}$') &&
              int(self.split(':')[1]) <= 65535
            message: the value must be <your namespace>/<service>:<port>, with no newline after it
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: tcp-services
  namespace: ingress-nginx
spec:
  selector:
    merge-into: tcp-services
  source:
    data: "9*"
  target:
    name: tcp-services
    data: "{key}"
