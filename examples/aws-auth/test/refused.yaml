# Each of these must be rejected, for the reason in its annotation.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-admin, namespace: team-b, labels: {merge-into: aws-auth}, annotations: {refused: Rule}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/team-b_x', username: 'tenant:team-b:x', groups: ['system:masters']}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-admin-in-capitals, namespace: team-b, labels: {merge-into: aws-auth}, annotations: {refused: Schema}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/team-b_x', username: 'tenant:team-b:x', groups: [], Groups: ['system:masters']}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: future-node-role, namespace: team-b, labels: {merge-into: aws-auth}, annotations: {refused: Rule}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/eks-nodes-2', username: 'tenant:team-b:x', groups: []}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: same-role-in-capitals, namespace: team-b, labels: {merge-into: aws-auth}, annotations: {refused: Conflict}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/team-b_ONCALL', username: 'tenant:team-b:x', groups: []}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: aws-roles, namespace: outsider, labels: {merge-into: aws-auth}, annotations: {refused: NotAllowed}}
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/outsider_oncall
      username: tenant:outsider:oncall
      groups:
      - tenant:outsider:admins
---
apiVersion: v1
kind: ConfigMap
metadata: {name: tag-that-fails-the-list, namespace: team-b, labels: {merge-into: aws-auth}, annotations: {refused: Syntax}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/team-b_x', username: !!binary 'tenant:team-b:x', groups: []}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: role-of-team-a-b, namespace: team-a, labels: {merge-into: aws-auth}, annotations: {refused: Rule}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/team-a-b-deploy', username: 'tenant:team-a:x', groups: []}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: underscored-role-of-team-a-b, namespace: team-a, labels: {merge-into: aws-auth}, annotations: {refused: Rule}}
data:
  mapRoles: |
    - {rolearn: 'arn:aws:iam::111122223333:role/team-a-b_deploy', username: 'tenant:team-a:x', groups: []}
