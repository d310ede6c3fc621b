apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: ca-bundle
  namespace: trust
spec:
  target: ca-bundle
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 10, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    ca.crt:
      strategy: Pem
      dropExpired: true
      paths:
        - path: ""
          identity: [subject]
          ignoreCase: true
      fragment:
        description: >-
          Root certificates for your services under <your namespace>.corp.example, as PEM. Never put a private key here.
        example: |
          # Put the root.crt of this command here:
          # openssl req -x509 -newkey rsa:3072 -noenc -keyout root.key -out root.crt -days 1825 -subj '/O={namespace}/CN={namespace} root' -addext 'nameConstraints=critical,permitted;DNS:{namespace}.corp.example,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::'
        maxBytes: 8192
        rules:
          - each: ""
            rule: self.type == 'CERTIFICATE' && self.isCA
            message: each block must be the certificate of a CA
          # A root without these name constraints could sign for any server. Put your own domain here.
          - each: ""
            rule: "!has(self.subject) || self.permittedDNSDomains == [source.namespace + '.corp.example']"
            action: Evict
            message: a root's name constraints must permit DNS:<your namespace>.corp.example, and no other domain
          - each: ""
            rule: "!has(self.subject) || ['0.0.0.0/0', '::/0'].all(range, range in self.excludedIPRanges)"
            action: Evict
            message: a root's name constraints must exclude all IPv4 and IPv6 addresses
          - each: ""
            rule: "!has(self.subject) || !self.subject.lowerAscii().contains('platform')"
            message: the name Platform is the platform team's
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: ca-bundle
  namespace: trust
spec:
  selector:
    merge-into: ca-bundle
  source:
    data: ca.crt
  target:
    name: ca-bundle
    data: ca.crt
