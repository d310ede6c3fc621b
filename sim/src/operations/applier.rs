//! A tool such as Flux writes the target from a manifest, which has none of the teams' entries.

use anyhow::{Result, ensure};
use cmmc_shared::api::{Object, annotation};
use serde_json::json;

use crate::{
    api::Verb,
    check::{order::common, versions::merged},
    format::{OWNER, author, by},
    journal::{count, note},
    setting::KEY,
    stage::{Stage, send},
    webhook,
};

/// The manifest has the owner's entries, with one more or one less. It is applied as a patch or replaces the object.
pub async fn apply_manifest(stage: &mut Stage) -> Result<()> {
    let Some(old) = stage.view().target()? else { return Ok(()) };
    let before = stage.view().entries_in(KEY)?;
    let all_before = stage.setting.entries(stage.view().stored_target().as_deref())?;
    let mut base: Vec<_> = before.iter().filter(|entry| author(entry) == OWNER).cloned().collect();
    match stage.rng.u8(..3) {
        0 => base.push(stage.entry(OWNER, stage.setting.target_kind)),
        1 => drop(base.pop()),
        _ => {}
    }
    let mut patched = old.clone();
    patched.data.insert(KEY.into(), stage.setting.format.write(&base).as_str().into());
    let update = if stage.rng.bool() { without_what_cmmc_adds(stage, patched.clone()) } else { patched.clone() };

    let is_webhook_up = stage.rng.u8(..5) > 0;
    let carried = if is_webhook_up { webhook::mutate(stage, &old, &update)? } else { None };
    let Some(carried) = carried else {
        // The controller must put the entries back, as after any other writer's edit.
        note("user", format_args!("applies a manifest to {}, past the webhook", stage.world.target));
        count("met: apply past the webhook");
        store(stage, &patched)?;
        return stage.pause().await;
    };
    note("user", format_args!("applies a manifest to {}", stage.world.target));
    store(stage, &carried)?;

    let all_after = stage.setting.entries(stage.view().stored_target().as_deref())?;
    let teams = Vec::from_iter(merged(&all_before));
    ensure!(merged(&all_after) == merged(&all_before), "an apply changes {all_before:?} to {all_after:?}");
    ensure!(
        common(&all_after, &teams) == common(&all_before, &teams),
        "an apply moves {all_before:?} to {all_after:?}"
    );
    let after = stage.view().entries_in(KEY)?;
    ensure!(by(OWNER, &after) == by(OWNER, &base) && common(&after, &base) == base, "{base:?} is applied as {after:?}");
    if !teams.is_empty() {
        count("met: apply that keeps merged entries");
    }
    stage.pause().await
}

/// What `kubectl replace` sends. It keeps the keys that the owner has added.
fn without_what_cmmc_adds(stage: &Stage, mut object: Object) -> Object {
    object.metadata.annotations.get_or_insert_default().retain(|name, _| !name.starts_with(annotation::PREFIX));
    let has_base = |value: &str| stage.setting.format.read(value).is_ok_and(|entries| !by(OWNER, &entries).is_empty());
    object.data.retain(|key, value| key == KEY || author(key) == OWNER || value.text().is_some_and(has_base));
    object
}

fn store(stage: &Stage, target: &Object) -> Result<()> {
    send(&stage.targets, &Stage::call(Verb::Update, &stage.target_key(), json!(target)))
}
