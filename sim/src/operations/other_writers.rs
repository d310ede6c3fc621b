//! What others do to the objects that the controller writes: the target and the contracts.

use anyhow::{Result, ensure};
use cmmc_shared::{api::annotation, contract};
use serde_json::json;

use super::{
    TEAMS,
    resources::remove,
    sources::{delete_source, edit, revoke, spoil},
};
use crate::{
    api::{Key, Kind},
    check::{progress::key_is_restored, versions::merged, view::View},
    format::{INTRUDER, OWNER, author, by},
    journal::note,
    route::Route,
    setting::{self, HOME, KEY, encode},
    stage::{PATIENCE, Stage},
};

/// Adds an entry to a merged key, or a key of its own.
pub async fn write_as_another(stage: &mut Stage) -> Result<()> {
    let setting = stage.setting;
    let team = stage.pick_team();
    // A pattern does not take over a key that has someone else's content.
    let key = if team.route == Route::Pattern { KEY } else { team.target_key() };
    let author = if stage.rng.u8(..4) == 0 { None } else { author_of_an_edit(&stage.view(), key)? };
    if let Some(author) = author {
        let mut entries = stage.view().entries_in(key)?;
        entries.push(stage.entry(author, setting.target_kind));
        rewrite_key(stage, key, &entries)?;
    } else {
        let own = stage.word(OWNER);
        note("user", format_args!("adds the key {own} to {}", stage.world.target));
        stage.apply(&stage.target_key(), json!({"data": {own: encode(setting.target_kind, "own")}}))?;
    }
    stage.pause().await
}

/// The owner if an edit of this key must stay, an intruder if it must be undone, and None if that is not certain.
fn author_of_an_edit(view: &View<'_>, key: &str) -> Result<Option<&'static str>> {
    if !view.setting.overwrites {
        return Ok(Some(OWNER));
    }
    let target = view.stored_target();
    let has_ledger =
        target.is_some_and(|target| target.value["metadata"]["annotations"][annotation::LEDGER].is_string());
    let has_merged_entries = !merged(&view.entries_in(key)?).is_empty();
    if view.is_managed() {
        // Only merged entries show for sure that the base has been taken.
        return Ok(has_merged_entries.then_some(INTRUDER));
    }
    // A rival has left it without our name. Whether an edit is now undone depends on whether the status is lost.
    if has_ledger || has_merged_entries {
        return Ok(None);
    }
    Ok(view.setting.allows_a_base().then_some(OWNER))
}

/// Removes a team's entry, which must come back, or one of its own, which must not.
pub async fn remove_as_another(stage: &mut Stage) -> Result<()> {
    let team = stage.pick_team();
    let mut entries = stage.view().entries_in(team.target_key())?;
    let name = if stage.setting.overwrites || stage.rng.bool() { team.name } else { OWNER };
    if let Some(index) = entries.iter().rposition(|entry| author(entry) == name) {
        entries.remove(index);
        rewrite_key(stage, team.target_key(), &entries)?;
    }
    stage.pause().await
}

/// Replaces the value of the main key.
pub fn rewrite(stage: &mut Stage, entries: &[String]) -> Result<()> {
    rewrite_key(stage, KEY, entries)
}

pub fn rewrite_key(stage: &mut Stage, key: &str, entries: &[String]) -> Result<()> {
    note("user", format_args!("writes the key {key} of {}", stage.world.target));
    let value = encode(stage.setting.target_kind, &stage.setting.format.write(entries));
    stage.apply(&stage.target_key(), json!({"data": {key: value}}))
}

/// The status must bring it back, also if a rival has had the target meanwhile.
pub async fn delete_target(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    let has_rival = stage.rng.bool() && !stage.setting.is_remote;
    if has_rival {
        bring_rival(stage, Rival::Suspended).await?;
    }
    note("user", "deletes the target");
    let mut lost = Vec::new();
    for key in stage.setting.keys() {
        lost.push((key, expect_back(stage, key)?));
    }
    stage.delete(&stage.target_key())?;
    if has_rival {
        remove(stage, &rival_key()).await?;
    }
    stage
        .until(PATIENCE, |view| lost.iter().try_for_each(|(key, entries)| key_is_restored(view, key, entries)))
        .await?;
    stage.settle().await
}

pub async fn delete_key(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    let key = stage.pick_team().target_key();
    if !stage.view().has_key(key) {
        return Ok(());
    }
    note("user", format_args!("deletes the key {key}"));
    let lost = expect_back(stage, key)?;
    stage.apply(&stage.target_key(), json!({"data": {key: null}}))?;
    stage.until(PATIENCE, |view| key_is_restored(view, key, &lost)).await?;
    stage.settle().await
}

/// The next write must have the base that the key has now. Returns all of its entries.
fn expect_back(stage: &mut Stage, key: &'static str) -> Result<Vec<String>> {
    let entries = stage.view().entries_in(key)?;
    let base = by(OWNER, &entries);
    if !base.is_empty() {
        stage.world.named_target().lost_bases.insert(key, base);
    }
    Ok(entries)
}

/// At the same moment a team changes its fragment. Only the copy in the status says which entries must then go.
pub async fn remove_ledger(stage: &mut Stage) -> Result<()> {
    lose_ledger(stage).await?;
    match stage.rng.u8(..3) {
        0 => revoke(stage).await?,
        1 => spoil(stage).await?,
        _ => delete_source(stage).await?,
    }
    stage.settle_for_good().await
}

/// Removes the annotation once the status has its copy.
pub async fn lose_ledger(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    note("user", "removes the ledger");
    stage.apply(&stage.target_key(), json!({"metadata": {"annotations": {annotation::LEDGER: null}}}))
}

pub async fn spoil_contract(stage: &mut Stage) -> Result<()> {
    let key = setting::contract(stage.pick(&TEAMS).1);
    note("user", format_args!("edits or deletes the contract in {}", key.namespace));
    if stage.server.get(&key).is_some() && stage.rng.bool() {
        stage.apply(&key, json!({"data": {contract::KEY: "spoilt"}}))?;
    } else {
        stage.delete(&key)?;
    }
    stage.pause().await
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rival {
    Active,
    Suspended,
}

fn rival_key() -> Key {
    Key::new(Kind::MERGE_TARGET, HOME, "rival")
}

/// The annotation must come back once the rival is gone. Until then, the status alone says whose the entries are.
pub async fn rival(stage: &mut Stage) -> Result<()> {
    stage.suspend(false)?;
    // With the status lost too, nothing would say that an edit which is not undone yet is no part of the base.
    if !by(INTRUDER, &stage.setting.entries(stage.view().stored_target().as_deref())?).is_empty() {
        stage.mend()?;
        stage.settle().await?;
    }
    let rival = stage.pick(&[Rival::Active, Rival::Suspended]);
    bring_rival(stage, rival).await?;
    edit(stage).await?;
    remove(stage, &rival_key()).await?;
    stage.until(2 * PATIENCE, is_taken_back).await
}

fn is_taken_back(view: &View<'_>) -> Result<()> {
    let Some(target) = view.stored_target() else { return Ok(()) };
    let is_rivals = target.value["metadata"]["annotations"][annotation::MANAGED_BY] == format!("{HOME}/rival");
    let is_orphaned = !view.is_managed() && !merged(&view.setting.entries(Some(&target))?).is_empty();
    ensure!(!is_rivals && !is_orphaned, "the target is not taken back from the rival");
    Ok(())
}

/// A second MergeTarget names the target, for another key, and someone hands it the annotation.
async fn bring_rival(stage: &mut Stage, rival: Rival) -> Result<()> {
    if stage.view().is_managed() {
        note("user", format_args!("a rival takes the annotation: {rival:?}"));
        let mut manifest = stage.setting.merge_target(&stage.world.target);
        manifest["spec"]["data"] = json!({"rival": {}});
        manifest["spec"]["suspend"] = json!(rival == Rival::Suspended);
        manifest["spec"]["publishContract"] = json!(false);
        stage.apply(&rival_key(), manifest)?;
        let annotations = json!({annotation::MANAGED_BY: format!("{HOME}/rival")});
        stage.apply(&stage.target_key(), json!({"metadata": {"annotations": annotations}}))?;
    }
    stage.pause().await
}
