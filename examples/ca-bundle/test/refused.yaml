# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: server-certificate, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Rule}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBkTCCATigAwIBAgIUd/kFvB8tshbB7Vybppmr6Jiw3RswCgYIKoZIzj0EAwIw
    HzEPMA0GA1UECgwGdGVhbS1iMQwwCgYDVQQDDAN3ZWIwIBcNMjYxMjI5MDEwNjI1
    WhgPMjEyNjEyMDUwMTA2MjVaMB8xDzANBgNVBAoMBnRlYW0tYjEMMAoGA1UEAwwD
    d2ViMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE9F9Wseoe/nNzCowAjPWqMBxV
    KBQ3Cxa+UWxwAjM6kDNCpJO75FkiaXqUc5iZHmau6n15oTMwhXO9a9I2K8EHWKNQ
    ME4wHQYDVR0OBBYEFHZEd4hSMFoqVI7wFbL0bwomvUfsMB8GA1UdIwQYMBaAFHZE
    d4hSMFoqVI7wFbL0bwomvUfsMAwGA1UdEwEB/wQCMAAwCgYIKoZIzj0EAwIDRwAw
    RAIgSApWzU5haZ91CjOQ62TNzGygfew5JTRGMYKB1TxhaC8CIDo1qs80kZ6JQ4ap
    mnu0f2WBcFlyfQBVXkixuGBsZ2CD
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: name-of-the-platform, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Rule}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIICDTCCAbKgAwIBAgIUPBGmqLiwBBrXU1mnvtiMAG2s57UwCgYIKoZIzj0EAwIw
    LTERMA8GA1UECgwIUGxhdGZvcm0xGDAWBgNVBAMMD1BsYXRmb3JtIHJvb3QgMjAg
    Fw0yNjEyMzEyMzUwNThaGA8yMTI2MTIwNzIzNTA1OFowLTERMA8GA1UECgwIUGxh
    dGZvcm0xGDAWBgNVBAMMD1BsYXRmb3JtIHJvb3QgMjBZMBMGByqGSM49AgEGCCqG
    SM49AwEHA0IABNYQCoQNq3u+K+P8pJaeY6466ZDKaK9eUFhOkZJvO0ho9u9hLGdA
    SaCE/zHWz3paS2V3k9ulUia5VPJh8BY/eyqjga0wgaowHQYDVR0OBBYEFP+5Dc9i
    /mhY8KqH31nRjzAjRfjuMB8GA1UdIwQYMBaAFP+5Dc9i/mhY8KqH31nRjzAjRfju
    MA8GA1UdEwEB/wQFMAMBAf8wVwYDVR0eAQH/BE0wS6AXMBWCE3RlYW0tYi5jb3Jw
    LmV4YW1wbGWhMDAKhwgAAAAAAAAAADAihyAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
    AAAAAAAAAAAAADAKBggqhkjOPQQDAgNJADBGAiEAtpFM46xSvATHHFdzvTOCw9TQ
    Pnwje+z+sfedoGnIU5ICIQDwo+yTgqwTa0Nb62FwrwCC1vPPQylf+kE+NWvpKOkT
    yg==
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: name-of-team-a, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Conflict}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIICADCCAaagAwIBAgIUSG6efIF/OYmF8n2QcCTb2EekPlkwCgYIKoZIzj0EAwIw
    JzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAt0ZWFtLWEgcm9vdDAgFw0yNjEy
    MzEyMzUwNThaGA8yMTI2MTIwNzIzNTA1OFowJzEPMA0GA1UECgwGdGVhbS1hMRQw
    EgYDVQQDDAt0ZWFtLWEgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABPjx
    aw7fuVc17branKAAv8nM/fScvt0bgJn9d5ZcMcWPcPsHTbQSCfAnAXqeAEt5FGH2
    Qt/LKtTJ53jyp+b7ZG2jga0wgaowHQYDVR0OBBYEFGin5thVgaldlsNz6ax++b9h
    WCS1MB8GA1UdIwQYMBaAFGin5thVgaldlsNz6ax++b9hWCS1MA8GA1UdEwEB/wQF
    MAMBAf8wVwYDVR0eAQH/BE0wS6AXMBWCE3RlYW0tYi5jb3JwLmV4YW1wbGWhMDAK
    hwgAAAAAAAAAADAihyAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAADAK
    BggqhkjOPQQDAgNIADBFAiBecEguEG+5fZ8GYptlFcaoc/sSqmGZnnp1zyDyn7Ay
    bQIhALnHyn/ehodfV9JkNr45t4D7/PmRSBgTdUCgqyawkDAF
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: private-key, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Syntax}}
data:
  ca.crt: |
    -----BEGIN PRIVATE KEY-----
    QUFB
    -----END PRIVATE KEY-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cut-short, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Syntax}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBmjCCAUGgAwIBAgIUannoQPLbyOIEbERaiDEALh0qU1UwCgYIKoZIzj0EAwIw
    IjERMA8GA1UECgwIb3V0c2lkZXIxDTALBgNVBAMMBHJvb3QwIBcNMjYxMjI5MDEw
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: roots, namespace: outsider, labels: {merge-into: ca-bundle}, annotations: {refused: NotAllowed}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBmjCCAUGgAwIBAgIUannoQPLbyOIEbERaiDEALh0qU1UwCgYIKoZIzj0EAwIw
    IjERMA8GA1UECgwIb3V0c2lkZXIxDTALBgNVBAMMBHJvb3QwIBcNMjYxMjI5MDEw
    NjI1WhgPMjEyNjEyMDUwMTA2MjVaMCIxETAPBgNVBAoMCG91dHNpZGVyMQ0wCwYD
    VQQDDARyb290MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEAVR0ni78c5JoH1pD
    j8SfkTtrpAEWt8krUULMSYO9O3yRTJzdUm7ACAj+UjFW3wRh9qgcdoyUfOVy3mNc
    ifroIKNTMFEwHQYDVR0OBBYEFJ+SlSNNuWOXox7Sbs/B3Epe/B2iMB8GA1UdIwQY
    MBaAFJ+SlSNNuWOXox7Sbs/B3Epe/B2iMA8GA1UdEwEB/wQFMAMBAf8wCgYIKoZI
    zj0EAwIDRwAwRAIgN6FU4l0QrTRZiO+aIKOIa2ShXmpEEM549XCaC54/cbUCIEkn
    FazOVw1soGUOihA3besh4XhXETfxCV0Qjko15qM5
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: signs-for-any-name, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Rule}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBtDCCAVmgAwIBAgIUe2b2o5l4/JOHxhXCf7e+GXfmILUwCgYIKoZIzj0EAwIw
    LjEPMA0GA1UECgwGdGVhbS1iMRswGQYDVQQDDBJzaWducy1mb3ItYW55LW5hbWUw
    IBcNMjYxMjMxMjM1MDU4WhgPMjEyNjEyMDcyMzUwNThaMC4xDzANBgNVBAoMBnRl
    YW0tYjEbMBkGA1UEAwwSc2lnbnMtZm9yLWFueS1uYW1lMFkwEwYHKoZIzj0CAQYI
    KoZIzj0DAQcDQgAEqYNjGbasqNM0kXYsndKZHkm1ATmKiF4x2RIlUEg/tXlNhfag
    v26zzeU/9aBiVV5/nr6tbraauRRxnMe1+twLWaNTMFEwHQYDVR0OBBYEFJqH1b26
    x73M4VW3XJKh9a3rmYwVMB8GA1UdIwQYMBaAFJqH1b26x73M4VW3XJKh9a3rmYwV
    MA8GA1UdEwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSQAwRgIhAKaKDnKLTedVxSfl
    LUIJrIsQiBULuy0tnnyNrl+1iNRgAiEAoDemdTBdqATFJxCTCofAV/gjr8pv/5zs
    i8W7CryUPcY=
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: signs-for-team-a-too, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Rule}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIICKTCCAc+gAwIBAgIUM8zBS8ZAIqEjpjjazeHEOBdwh24wCgYIKoZIzj0EAwIw
    MDEPMA0GA1UECgwGdGVhbS1iMR0wGwYDVQQDDBRzaWducy1mb3ItdGVhbS1hLXRv
    bzAgFw0yNjEyMzEyMzUwNThaGA8yMTI2MTIwNzIzNTA1OFowMDEPMA0GA1UECgwG
    dGVhbS1iMR0wGwYDVQQDDBRzaWducy1mb3ItdGVhbS1hLXRvbzBZMBMGByqGSM49
    AgEGCCqGSM49AwEHA0IABL+OUdPtkl7TdBamJtT+W5GJHJwBqK5upyeiauTN7vzU
    QU5qhPLuLDRsitbqjJ2aTAIvLf2wKLqyuRJcjyMWWJujgcQwgcEwHQYDVR0OBBYE
    FNrnLxQlbbAhXNRW36KvsCAE1N8SMB8GA1UdIwQYMBaAFNrnLxQlbbAhXNRW36Kv
    sCAE1N8SMA8GA1UdEwEB/wQFMAMBAf8wbgYDVR0eAQH/BGQwYqAuMBWCE3RlYW0t
    YS5jb3JwLmV4YW1wbGUwFYITdGVhbS1iLmNvcnAuZXhhbXBsZaEwMAqHCAAAAAAA
    AAAAMCKHIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAMAoGCCqGSM49
    BAMCA0gAMEUCIQDTbzCVkXlSVr7dvBGzzY5Wp48x4CetPDqVy+wldPn1GwIgGRWU
    /urUzLB/J760hBB23ash7EbIHsxb2j3Veqvk8Jc=
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: signs-for-any-ipv6-address, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Rule}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIB+jCCAaCgAwIBAgIUKC/E5P9GLP+A4oVNY8KeOMPxRhMwCgYIKoZIzj0EAwIw
    NjEPMA0GA1UECgwGdGVhbS1iMSMwIQYDVQQDDBpzaWducy1mb3ItYW55LWlwdjYt
    YWRkcmVzczAgFw0yNjEyMzEyMzUwNThaGA8yMTI2MTIwNzIzNTA1OFowNjEPMA0G
    A1UECgwGdGVhbS1iMSMwIQYDVQQDDBpzaWducy1mb3ItYW55LWlwdjYtYWRkcmVz
    czBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABBvy3vseIs4TjjUHaR47QmOzAC/c
    cEjm82iEk4gAAjVL3qaXQK0rymKHmeHhaNBMnpeZChXBKfijDpULJT2la6ajgYkw
    gYYwHQYDVR0OBBYEFGnS2xvlQIA165nqWfpcIaj2PfOdMB8GA1UdIwQYMBaAFGnS
    2xvlQIA165nqWfpcIaj2PfOdMA8GA1UdEwEB/wQFMAMBAf8wMwYDVR0eAQH/BCkw
    J6AXMBWCE3RlYW0tYi5jb3JwLmV4YW1wbGWhDDAKhwgAAAAAAAAAADAKBggqhkjO
    PQQDAgNIADBFAiEAswRBpNfcPy6kNkW+NmOCfNqUylj4Z2U1/ngWzXp060UCIEY0
    zyGOC4ia5h22S0x+RuUXPvbVr+z4IYA7sVRzUV4R
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: excludes-addresses-alone, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Rule}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIICATCCAaegAwIBAgIUXmvG9YFVM+JbwpaVwSyIG7Dle6EwCgYIKoZIzj0EAwIw
    NDEPMA0GA1UECgwGdGVhbS1iMSEwHwYDVQQDDBhleGNsdWRlcy1hZGRyZXNzZXMt
    YWxvbmUwIBcNMjYxMjMxMjM1MDU4WhgPMjEyNjEyMDcyMzUwNThaMDQxDzANBgNV
    BAoMBnRlYW0tYjEhMB8GA1UEAwwYZXhjbHVkZXMtYWRkcmVzc2VzLWFsb25lMFkw
    EwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE5R3VpSP3GRowng3ATUkG3nkyA3DeJfj9
    zW903pOcdslLKuGUa7BeOKV8ONDAh278vSQfeboxZfTdWIO6mvAtLKOBlDCBkTAd
    BgNVHQ4EFgQUUy8GmvdzYLDV1MwEhef0Ahj625owHwYDVR0jBBgwFoAUUy8Gmvdz
    YLDV1MwEhef0Ahj625owDwYDVR0TAQH/BAUwAwEB/zA+BgNVHR4BAf8ENDAyoTAw
    CocIAAAAAAAAAAAwIocgAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAw
    CgYIKoZIzj0EAwIDSAAwRQIhAMLwgiY9wzBwcW8OOWN8X9jz/tL2ylZ6eHj79QDC
    DWJkAiBf9l9U70VXGcdyGQIA1ENx4M+EZY1rbLgRhoBDVG+VNQ==
    -----END CERTIFICATE-----
