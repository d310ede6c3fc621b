apiVersion: v1
kind: ConfigMap
metadata:
  name: ca-bundle
  namespace: team-a
  labels:
    merge-into: ca-bundle
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBpTCCAUugAwIBAgIUJZ8vDuYgVfs2gK7Ikw5ug05AwHwwCgYIKoZIzj0EAwIw
    JzEPMA0GA1UECgwGdGVhbS1hMRQwEgYDVQQDDAt0ZWFtLWEgcm9vdDAgFw0yNjEy
    MjkwMTA2MjVaGA8yMTI2MTIwNTAxMDYyNVowJzEPMA0GA1UECgwGdGVhbS1hMRQw
    EgYDVQQDDAt0ZWFtLWEgcm9vdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABH/v
    Yi61Sk32YX+nvHJZzqUQNl7VZ4BHP6GcGbg7d652z5T+yPczegngemlCsear2GOL
    jaPKtqfhUoxIcC/xfRGjUzBRMB0GA1UdDgQWBBRw0APe7OrSuvgTPIP/EKpslj/R
    4zAfBgNVHSMEGDAWgBRw0APe7OrSuvgTPIP/EKpslj/R4zAPBgNVHRMBAf8EBTAD
    AQH/MAoGCCqGSM49BAMCA0gAMEUCIAFQyV4CqpsG5QJJ7TrIFnpGKhAjkeUoo30M
    5e+YIyfjAiEAoKADi46qH0Dj6s3jAZtDnydpDMuS3oQCsdSxjyxmBkw=
    -----END CERTIFICATE-----
