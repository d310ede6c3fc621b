apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-roles
  namespace: team-b
  labels:
    merge-into: aws-auth
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/team-b_oncall
      username: tenant:team-b:oncall
      groups:
      - tenant:team-b:admins
