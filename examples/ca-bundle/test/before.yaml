# What a cluster has before the recipe. Never apply this to a real one.
apiVersion: v1
kind: Namespace
metadata:
  name: trust
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ca-bundle
  namespace: trust
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBrDCCAVOgAwIBAgIUONfDK/rSQXQFfynC6Xm7YDinqqswCgYIKoZIzj0EAwIw
    KzERMA8GA1UECgwIUGxhdGZvcm0xFjAUBgNVBAMMDVBsYXRmb3JtIHJvb3QwIBcN
    MjYxMjI5MDEwNjI1WhgPMjEyNjEyMDUwMTA2MjVaMCsxETAPBgNVBAoMCFBsYXRm
    b3JtMRYwFAYDVQQDDA1QbGF0Zm9ybSByb290MFkwEwYHKoZIzj0CAQYIKoZIzj0D
    AQcDQgAEcsehv7nfWWEm5fEhYD0iDPugOH2Wz92F42/vLP/Y0tXycEUCBsFFCfg5
    ZhACccawIRYNzgfWMHb9bs6HX5y+sqNTMFEwHQYDVR0OBBYEFNt+Hj3FR2wloJga
    Dhr5z0ab7lQWMB8GA1UdIwQYMBaAFNt+Hj3FR2wloJgaDhr5z0ab7lQWMA8GA1Ud
    EwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDRwAwRAIgGExaarrbP0F+55c43l/LO8XT
    bKAOn0Hv/t1PTljVZcMCIDE5ZAOFOexsF4OtG3cwhEexAVlEzDsKahcaosmvmyJM
    -----END CERTIFICATE-----
