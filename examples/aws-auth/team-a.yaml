apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-roles
  namespace: team-a
  labels:
    merge-into: aws-auth
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/team-a_deploy
      username: tenant:team-a:deploy
      groups:
      - tenant:team-a:deployers
