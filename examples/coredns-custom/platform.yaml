apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: coredns-custom
  namespace: kube-system
spec:
  target: coredns-custom
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 2048, maxEntries: 2, maxFragments: 2}
  reservedBytes: 65536
  publishContract: true
  # CoreDNS has no checker, so it passes by starting. Put the version that you run here.
  validator:
    image: coredns/coredns:1.12.3
    command: [/coredns, -conf, Corefile.check]
    readyPort: 53
  data:
    # Only the validator reads this key. It imports the zones as your Corefile does.
    Corefile.check:
      init: |
        . {
            errors
        }
        import *.server
    # A key has one owner, so no zone is served twice.
    tenant-*.server:
      strategy: Copy
      fragment:
        description: >-
          The DNS servers, in 10.20.0.0/16, to which CoreDNS forwards the zone <your namespace>.corp.example.
        example: |
          {namespace}.corp.example {
              forward . 10.20.0.53
          }
        maxBytes: 1024
        # Another plugin could read files or answer for other zones, so a team gets one zone and one form.
        # Put your own domain here, and the range of your DNS servers in the place of 10.20.
        rules:
          - rule: >-
              self.replace('\r\n', '\n').matches(r'^\s*' + source.namespace + r'\.corp\.example +\{ *\n' +
              r'(\s*errors *\n)?(\s*cache [1-9][0-9]{0,2} *\n)?' +
              r'\s*forward \.( 10\.20(\.(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){2}){1,3} *\n\s*\}\s*$')
            action: Evict
            message: >-
              write one block, <your namespace>.corp.example { }, with no comments and these lines in order:
              errors (optional), cache <seconds> (optional), forward . <up to three addresses in 10.20.0.0/16>
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: team-zones
  namespace: kube-system
spec:
  selector:
    merge-into: coredns
  source:
    data: zone.server
  target:
    name: coredns-custom
    data: tenant-{namespace}.server
