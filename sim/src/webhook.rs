//! What the mutating webhook does, in a replica whose watches are up to date.

use anyhow::Result;
use cmmc_shared::{
    api::{MergeTarget, Object},
    plan::carry_over,
};

use crate::{setting, stage::Stage};

/// What is stored for an update by Flux. None if the webhook leaves that alone.
pub fn mutate(stage: &Stage, old: &Object, new: &Object) -> Result<Option<Object>> {
    let Some(stored) = stage.server.get(&setting::merge_target()) else { return Ok(None) };
    let merge_target = MergeTarget::decode(serde_json::from_value(stored.value["metadata"].clone())?, &stored.value);
    Ok(carry_over(&merge_target, old, new, "kustomize-controller").map(|carried| carried.object))
}
