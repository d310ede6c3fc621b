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
        description: Root certificates of your team's private services, as PEM. Never put a private key here.
        example: |
          # Replace this with the root certificate of {namespace}.
          -----BEGIN CERTIFICATE-----
          MIIBpDCCAUugAwIBAgIUeKpVDEfzbPMdxx2+tFZKL/Vaiz4wCgYIKoZIzj0EAwIw
          JzEPMA0GA1UECgwGU2FtcGxlMRQwEgYDVQQDDAtTYW1wbGUgcm9vdDAgFw0yNjEy
          MjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowJzEPMA0GA1UECgwGU2FtcGxlMRQw
          EgYDVQQDDAtTYW1wbGUgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABLo2
          d+WB/cCQ3lj/fGTs4TouQrW3rzUaPmpUFrgg/RRpJa8kjU8OKrx3y05is02kgSJD
          4VlyqEALgXyu/vj7PNqjUzBRMB0GA1UdDgQWBBTYAMrkF43fN71z9Fipyv60Ji6s
          2DAfBgNVHSMEGDAWgBTYAMrkF43fN71z9Fipyv60Ji6s2DAPBgNVHRMBAf8EBTAD
          AQH/MAoGCCqGSM49BAMCA0cAMEQCIHsbMVL2sTXvyDBAbOSeMeO7EiScM360kTPP
          Xj/Dh6vQAiALiuiXmYUutsjF9q+sMgxnbCdzbn5IcXLb4rsyflcz4w==
          -----END CERTIFICATE-----
        maxBytes: 8192
        rules:
          - each: ""
            rule: self.type == 'CERTIFICATE' && self.isCA
            message: each block must be the certificate of a CA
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
