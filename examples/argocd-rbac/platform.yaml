apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: rbac
  namespace: argocd
spec:
  target: argocd-rbac-cm
  createTarget: false
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 150, maxFragments: 5}
  reservedBytes: 65536
  publishContract: true
  data:
    policy.tenant.*.csv:
      strategy: Lines
      fragment:
        description: >-
          Roles in the Argo CD project that has the name of your namespace, and the users or groups that have them.
        example: |
          p, role:{namespace}:viewer, applications, get, {namespace}/*, allow
          g, example-org:{namespace}, role:{namespace}:viewer
        maxBytes: 8192
        rules:
          # Argo CD's own project of that name may deploy anything, anywhere. Add your other projects that are no tenant's.
          - rule: "!(source.namespace in ['default'])"
            action: Evict
            message: this namespace has the name of a project that is not a tenant's
          - each: ""
            rule: self.matches('^(#|p,|g,)')
            message: "a line must start with p, or g, or #"
          # Argo CD leaves ApplicationSets to administrators: a generator can send Argo CD's Secrets to any address.
          - each: ""
            rule: "!self.matches('^p,[^,]*, *applicationsets,') || self.matches('^p,[^,]*, *applicationsets, *get,')"
            action: Evict
            message: the only action allowed on applicationsets is get
          # No deny: with a g line, a team could take its project away from the administrators.
          - each: ""
            rule: >-
              !self.startsWith('p') || self.matches('^p, *role:' + source.namespace + ':[a-z0-9-]+' +
              ', *(applications|applicationsets|logs|exec), *[a-z*][A-Za-z0-9*./-]*' +
              ', *' + source.namespace + '/[a-z0-9*./-]+, *allow$')
            action: Evict
            message: write p, role:<your namespace>:<role>, applications, <action>, <your namespace>/<app>, allow
          - each: ""
            rule: >-
              !self.startsWith('g') ||
              self.matches('^g, *[A-Za-z0-9][A-Za-z0-9 @:/._+-]*, *role:' + source.namespace + ':[a-z0-9-]+$')
            action: Evict
            message: write g, <user or group>, role:<your namespace>:<role>
          # Such a line would add rights to another team's role, or to the default role that every user has.
          - each: ""
            rule: "!self.matches('^g, *(role|proj):')"
            action: Evict
            message: give a role to a user or a group, not to another role
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: teams
  namespace: argocd
spec:
  selector:
    merge-into: argocd-rbac
  source:
    data: policy.csv
  target:
    name: rbac
    data: policy.tenant.{namespace}.csv
