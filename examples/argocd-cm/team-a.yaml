apiVersion: v1
kind: ConfigMap
metadata:
  name: health-checks
  namespace: team-a
  labels:
    merge-into: argocd-health
data:
  Database: |
    if obj.status ~= nil and obj.status.phase == "Running" then
      return {status = "Healthy"}
    end
    return {status = "Progressing", message = "The database is starting"}
