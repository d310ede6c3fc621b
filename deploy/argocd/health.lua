-- Argo CD's health of a MergeTarget or a MergeSource, which it passes as `obj`. Needs none of Lua's libraries.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready, conditions.Stalled

-- Under the Go controller's CRDs, only a condition can say which generation it is about.
local seen = status.observedGeneration or (ready and ready.observedGeneration)
if ready == nil or (seen ~= nil and seen ~= obj.metadata.generation) then
  return { status = "Progressing", message = "Waiting for cmmc to see this generation." }
end

local health = "Progressing"
if ready.status == "True" then
  -- A rejected fragment is its team's problem, and does not fail the application that owns the MergeTarget.
  health = "Healthy"
elseif stalled ~= nil and stalled.status == "True" then
  health = "Degraded"
elseif ready.reason == "suspended" then
  health = "Suspended"
end
return { status = health, message = ready.message }
