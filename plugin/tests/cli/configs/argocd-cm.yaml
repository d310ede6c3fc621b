apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
  labels: {app.kubernetes.io/part-of: argocd}
data:
  url: https://argo.example.com
  statusbadge.enabled: "true"
  timeout.reconciliation: 180s
  help.chatText: "Stuck? Ask us: we answer within a day"
  # The pipeline needs a token.
  accounts.shop: apiKey, login
  accounts.blog: apiKey
  accounts.blog.enabled: "false"
  dex.config: |
    # Everyone signs in through the company's directory.
    connectors:
    - type: ldap
      id: directory
      config: {host: "ldap.example.com:636"}
  repositories: |
    # The platform's own charts.
    - url: https://git.example.com/platform/charts
    # Moved here from the old server.
    - url: https://git.example.com/shop/deploy
      name: shop  # shown in the interface

    - url: https://git.example.com/blog/site
      # The key is rotated each spring.
      sshPrivateKeySecret: {name: blog-git, key: ssh}
  resource.exclusions: |
    - apiGroups: [events.k8s.io]
      kinds: ["*"]
  resource.customizations.health.shop.example.com_Till: |
    hs = {}
    if obj.status ~= nil then
      if obj.status.open then
        hs.status = "Healthy"
      end
    end
    return hs
