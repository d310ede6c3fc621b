//! What the target's owner does to the MergeTarget and the MergeSources.

use anyhow::{Result, ensure};
use serde_json::json;

use super::other_writers::rewrite_key;
use crate::{
    api::Key,
    check::{versions::merged, view::View},
    faults::start_some_fault,
    format::OWNER,
    journal::{count, note},
    route::Route,
    setting::{self, KEY},
    stage::{PATIENCE, Stage},
    world::{Fragment, Tenure},
};

pub async fn change_selector(stage: &mut Stage) -> Result<()> {
    move_selector(stage, None).await
}

/// Moves the main MergeSource to another label, in the order that keeps every source selected throughout. One may be
/// deleted on the way.
pub async fn move_selector(stage: &mut Stage, deleted: Option<&str>) -> Result<()> {
    let old = stage.world.label.clone();
    let new = stage.word("label");
    stage.world.has_changed_selector = true;
    note("user", format_args!("the selector moves from {old} to {new}"));
    let mut objects = Vec::new();
    for (name, source) in &stage.world.sources {
        if source.route == Route::Main && source.object.is_some() && source.fragment != Fragment::Absent {
            objects.push(stage.source_key(name));
        }
    }
    for object in &objects {
        stage.apply(object, json!({"metadata": {"labels": {&new: "yes"}}}))?;
    }
    if let Some(name) = deleted {
        stage.give(name, Fragment::Absent)?;
        objects.retain(|object| *object != stage.source_key(name));
    }
    stage.pause().await?;
    stage.apply(&setting::merge_source(), json!({"spec": {"selector": {&old: null, &new: "yes"}}}))?;
    stage.pause().await?;
    for object in &objects {
        stage.apply(object, json!({"metadata": {"labels": {&old: null}}}))?;
    }
    stage.world.label = new;
    stage.pause().await
}

pub async fn recreate_merge_source(stage: &mut Stage) -> Result<()> {
    let route = stage.pick(stage.setting.routes);
    for source in stage.world.sources_of_route(route) {
        source.deselect();
    }
    remove(stage, &setting::merge_source_of(route)).await?;
    note("user", format_args!("creates the MergeSource {}", route.name()));
    stage.create_merge_source(route)?;
    for source in stage.world.sources_of_route(route) {
        source.select(stage.setting.on_invalid);
    }
    stage.pause().await
}

/// Takes a key or the pattern out of `spec.data`, and puts it back: at once, or after it has been released.
pub async fn drop_key(stage: &mut Stage) -> Result<()> {
    let routes: Vec<_> = stage.setting.routes.iter().copied().filter(|route| route.item() != KEY).collect();
    let route = stage.pick(&routes);
    let awaits_release = stage.rng.bool();
    if awaits_release {
        // Only a key that the status lists is released.
        stage.settle().await?;
        start_some_fault(stage).await?;
    }
    note("user", format_args!("drops {} from spec.data", route.item()));
    for source in stage.world.sources_of_route(route) {
        source.deselect();
    }
    stage.apply(&setting::merge_target(), json!({"spec": {"data": {route.item(): null}}}))?;
    stage.pause().await?;
    if awaits_release {
        stage.until(2 * PATIENCE, |view| keys_are_released(view, route)).await?;
        count("met: release of a key");
    }
    note("user", format_args!("lists {} in spec.data again", route.item()));
    stage.apply(&setting::merge_target(), json!({"spec": {"data": {route.item(): stage.setting.key_settings()}}}))?;
    for source in stage.world.sources_of_route(route) {
        source.select(stage.setting.on_invalid);
    }
    stage.pause().await
}

fn keys_are_released(view: &View<'_>, route: Route) -> Result<()> {
    for team in view.setting.teams().iter().filter(|team| team.route == route) {
        let key = team.target_key();
        let left = merged(&view.entries_in(key)?);
        ensure!(left.is_empty(), "the key {key} is not released: {left:?}");
        ensure!(route != Route::Pattern || !view.has_key(key), "the key {key}, which cmmc created, is not deleted");
    }
    Ok(())
}

/// In another cluster, only the status says which the former target is. So there it is never lost during a change.
pub async fn wipe_status(stage: &mut Stage) -> Result<()> {
    let is_remote = stage.setting.is_remote;
    if is_remote {
        stage.settle().await?;
    }
    note("user", "wipes all statuses");
    stage.wipe_status(&setting::merge_target())?;
    for route in stage.setting.routes {
        stage.wipe_status(&setting::merge_source_of(*route))?;
    }
    if is_remote { stage.settle().await } else { stage.pause().await }
}

pub async fn renew_token(stage: &mut Stage) -> Result<()> {
    stage.lead_to(setting::FAR)?;
    stage.pause().await
}

/// Names a new object, which may exist with a base of its own in each key but those of the pattern.
pub fn name_target(stage: &mut Stage) -> Result<()> {
    stage.world.target = stage.word("out");
    stage.world.set_tenure(Tenure::Named);
    for route in [Route::Main, Route::SecondKey] {
        if stage.setting.routes.contains(&route) && stage.setting.allows_a_base() && stage.rng.u8(..3) > 0 {
            let base = stage.entry(OWNER, stage.setting.target_kind);
            rewrite_key(stage, route.item(), &[base])?;
        }
    }
    Ok(())
}

pub fn change_target(stage: &mut Stage) -> Result<()> {
    stage.world.is_first_target = false;
    stage.world.set_tenure(Tenure::GivenUp);
    name_target(stage)?;
    note("user", format_args!("sets spec.target to {}", stage.world.target));
    stage.apply(&setting::merge_target(), json!({"spec": {"target": stage.world.target}}))
}

pub async fn retarget(stage: &mut Stage) -> Result<()> {
    change_target(stage)?;
    if stage.rng.u8(..3) == 0 { wipe_status(stage).await } else { stage.pause().await }
}

pub async fn suspend(stage: &mut Stage) -> Result<()> {
    stage.suspend(!stage.world.is_suspended)?;
    stage.pause().await
}

pub async fn recreate_merge_target(stage: &mut Stage) -> Result<()> {
    delete_merge_target(stage).await?;
    create_merge_target(stage).await
}

pub async fn create_merge_target(stage: &mut Stage) -> Result<()> {
    note("user", "creates the MergeTarget");
    stage.world.is_first_target = true;
    stage.world.set_tenure(Tenure::Named);
    stage.apply(&setting::merge_target(), stage.setting.merge_target(&stage.world.target))?;
    stage.pause().await
}

/// By the time that the MergeTarget is gone, every target that it has had must be released.
pub async fn delete_merge_target(stage: &mut Stage) -> Result<()> {
    stage.suspend(false)?;
    stage.world.set_tenure(Tenure::GivenUp);
    remove(stage, &setting::merge_target()).await?;
    // The status, which had the base of a deleted target, is gone, and so is the ledger with the order.
    for target in stage.world.targets.values_mut() {
        target.lost_bases.clear();
        target.adopted.clear();
    }
    stage.backlog.start_afresh();
    stage.view().former_targets_are_released()
}

/// Deletes a resource, and waits for its finalizer. The faults go on, and end in their own time.
pub async fn remove(stage: &mut Stage, key: &Key) -> Result<()> {
    note("user", format_args!("deletes {} {}", key.kind.name, key.name));
    stage.delete(key)?;
    stage.pause().await?;
    let is_gone = |view: &View<'_>| {
        ensure!(view.server.get(key).is_none(), "{} keeps its finalizer", key.name);
        Ok(())
    };
    stage.until(2 * PATIENCE, is_gone).await
}
