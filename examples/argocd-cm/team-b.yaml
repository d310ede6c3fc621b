apiVersion: v1
kind: ConfigMap
metadata:
  name: health-checks
  namespace: team-b
  labels:
    merge-into: argocd-health
data:
  Queue: |
    if obj.status ~= nil and obj.status.error ~= nil then
      return {status = "Degraded", message = obj.status.error}
    end
    return {status = "Healthy"}
