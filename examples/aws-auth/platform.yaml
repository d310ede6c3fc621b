apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeTarget
metadata:
  name: aws-auth
  namespace: platform
spec:
  target: kube-system/aws-auth
  allowedSources:
    mergeSourceNamespaces: []
    namespaceSelector:
      matchLabels:
        tenant: "true"
  perNamespace: {maxBytes: 16384, maxEntries: 50, maxFragments: 10}
  reservedBytes: 65536
  publishContract: true
  data:
    mapRoles:
      strategy: Yaml
      # The authenticator ignores the case of an ARN and lets the last duplicate win, so each role gets one owner.
      paths:
        - path: ""
          identity: [rolearn]
          ignoreCase: true
      fragment:
        description: >-
          IAM roles that may sign in to this cluster. A role is named <your namespace>_<name>, and its username and
          groups start with tenant:<your namespace>:.
        example: |
          - rolearn: arn:aws:iam::111122223333:role/{namespace}_viewer
            username: tenant:{namespace}:viewer
            groups:
            - tenant:{namespace}:viewers
        maxBytes: 8192
        # The authenticator ignores the case of field names too: without this, "Groups" would slip past the rule.
        jsonSchema: |
          type: array
          items:
            type: object
            required: [rolearn, username, groups]
            additionalProperties: false
            properties:
              rolearn: {type: string}
              username: {type: string}
              groups: {type: array, items: {type: string}}
        rules:
          - each: ""
            rule: "(self.groups + [self.username]).all(n, n.startsWith('tenant:' + source.namespace + ':'))"
            action: Evict
            message: username and groups must start with tenant:<your namespace>
          # Otherwise a team could map a role of anyone's, or that of a node group to come. With - in the place of _,
          # team-a could map the roles of team-a-b.
          - each: ""
            rule: "self.rolearn.matches('^arn:aws:iam::111122223333:role/' + source.namespace + '_[A-Za-z0-9+=,.@_-]+$')"
            action: Evict
            message: rolearn must be arn:aws:iam::111122223333:role/<your namespace>_<name>, with no path
---
apiVersion: config.cmmc.k8s.cash.app/v1beta1
kind: MergeSource
metadata:
  name: team-roles
  namespace: platform
spec:
  selector:
    merge-into: aws-auth
  source:
    data: mapRoles
  target:
    name: aws-auth
    data: mapRoles
