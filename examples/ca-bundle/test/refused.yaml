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
    MIIBsTCCAVegAwIBAgIUfPUG3nlqHv8dS+AjN/9/cilFsW8wCgYIKoZIzj0EAwIw
    LTERMA8GA1UECgwIUGxhdGZvcm0xGDAWBgNVBAMMD1BsYXRmb3JtIHJvb3QgMjAg
    Fw0yNjEyMjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowLTERMA8GA1UECgwIUGxh
    dGZvcm0xGDAWBgNVBAMMD1BsYXRmb3JtIHJvb3QgMjBZMBMGByqGSM49AgEGCCqG
    SM49AwEHA0IABFjyjqfkb0ohRYUjfB2q/GMiI77SOyANK+chsbIWvkT7HaYf5iLV
    /t1G7XQQwsclNghXvS2cj8i4YMRIsrYTfQCjUzBRMB0GA1UdDgQWBBRNt2cxUEhq
    i3qemYCoAbsIPnzI2TAfBgNVHSMEGDAWgBRNt2cxUEhqi3qemYCoAbsIPnzI2TAP
    BgNVHRMBAf8EBTADAQH/MAoGCCqGSM49BAMCA0gAMEUCIH/mxsvWpBIzsjOx2McR
    UW3aBKL2bb2KgqPCbVHc9RHWAiEAoISgipn/bXtbrms74f4bwbXK2nwVDfQyJ1OW
    K9waclw=
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata: {name: name-of-team-a, namespace: team-b, labels: {merge-into: ca-bundle}, annotations: {refused: Conflict}}
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBpTCCAUugAwIBAgIUV+UYfQt7Zb9w63/h4nJYY0TBEi0wCgYIKoZIzj0EAwIw
    JzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAt0ZWFtLWEgcm9vdDAgFw0yNjEy
    MjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowJzEPMA0GA1UECgwGdGVhbS1hMRQw
    EgYDVQQDDAt0ZWFtLWEgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABIwt
    e4eBOebee+Vdn8aT3uLhQFetkmKX2Ai5lJjRyBGZXq5V5jFN5ZfHjQ++0Zq1vOHt
    egteLltvjf5tlxPkleijUzBRMB0GA1UdDgQWBBTjdBgwtwium4eBCRpHJfP/qd6G
    NDAfBgNVHSMEGDAWgBTjdBgwtwium4eBCRpHJfP/qd6GNDAPBgNVHRMBAf8EBTAD
    AQH/MAoGCCqGSM49BAMCA0gAMEUCIQC6YRhzUq37IafbKOtgS373BpUqwE6aohDs
    sFOCElJIIAIgEttRkZTQ9Qgk+sY8l7cycaLmmKnQr2xXn8CjpSdyVpY=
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
