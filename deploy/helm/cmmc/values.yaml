image:
  # Required: where you pushed the image.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:..., to pin the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

replicas: 2

# Watch only these namespaces, with a Role in each and no ClusterRole. Empty means all.
namespaces: []

# The controller's flags. Leader election stays on unless one of them is --leader-elect=false.
args: [--leader-elect]
# More environment variables, in the form that a container takes.
env: []

crds:
  # Install and upgrade the CRDs. `helm uninstall` leaves them.
  install: true

# docs/security.md says what each of the next seven grants.
impersonation:
  # Let resources name a serviceAccountName.
  enabled: false

lockdown:
  # Confine every resource to its own namespace, and to this service account unless it names another. Needs impersonation.
  enabled: false
  serviceAccount: cmmc

secrets:
  # Allow Secrets as sources and targets, and decryption. Needs impersonation.
  enabled: false

remoteTargets:
  # Allow spec.kubeConfig, which puts a target in another cluster. Needs impersonation.
  enabled: false

validators:
  # Let spec.validator run Pods, in the namespace <release>-validators.
  enabled: false
  # The images that a validator may have, as prefixes, such as prom/prometheus or registry.example/tools/.
  images: []

sops:
  # For each namespace, the keys of PGP, Vault or a cloud that its MergeSources may use. Any adds the key service as a
  # sidecar. Needs secrets.
  keys: {}
  # Fields of the sidecar's container. Its image needs sh and sops, and gpg for PGP.
  keyService:
    image: ""
  # More volumes, for the sidecar's volumeMounts.
  volumes: []

webhook:
  # Keep the merged entries when Helm, Flux or Argo CD writes a target, and refuse bad fragments and settings at
  # `kubectl apply`.
  enabled: false
  # Take the certificate from cert-manager. Otherwise the chart makes one for ten years. A tool that only renders the
  # chart, as Argo CD does, would make a new one each time.
  certManager: false
  # Check only the fragments that this label selector matches. Empty means all that have a label.
  objectSelector: {}
  # A ConfigMap in the release's namespace with an authority in ca.crt. If set, callers need a certificate from it,
  # and the webhook also refuses conflicts. Otherwise it judges each fragment alone.
  clientCAConfigMap: ""
  # The DNS name that such a certificate must have. Empty means any.
  clientName: ""
  networkPolicy:
    # Policies add up, so turn this off if one of your own already guards the pods.
    enabled: true
    # Who may reach the webhook, as a NetworkPolicy's peers: the API server's addresses. Empty means anyone.
    from: []

prometheus:
  # A ServiceMonitor and a PrometheusRule. They need the Prometheus Operator's CRDs.
  enabled: false
  # The labels by which your Prometheus selects both.
  labels: {}
  # The address of your copy of the folder docs, for each alert's runbook_url.
  manualUrl: ""

grafana:
  # The dashboard, in a ConfigMap for Grafana's sidecar.
  enabled: false

pprof:
  # Serve CPU profiles on the pod's loopback, at port 6060.
  enabled: false

resources:
  requests:
    cpu: 100m
    memory: 40Mi
  limits:
    memory: 256Mi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
