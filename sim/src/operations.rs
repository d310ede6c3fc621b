//! What users do. Each operation changes the cluster, and tells the world what it has changed.

use anyhow::{Result, ensure};
use cmmc_shared::{
    api::{OnInvalid, annotation},
    contract,
};
use serde_json::json;

use crate::{
    api::{Key, Kind},
    check::{
        progress::View,
        versions::{is_managed, merged},
    },
    format::{Entries, Format, INTRUDER, MOVER, OWNER, author, by},
    journal::{count, note},
    setting::{self, HOME, KEY, encode},
    stage::{PATIENCE, Stage},
    step::{Step, steps},
    world::{Fragment, Source, Tenure},
};

pub const OPERATIONS: &[Step] = steps![
    edit: 8,
    revoke: 3,
    spoil: 4,
    exceed_quota: 6 if |setting| setting.has_quota && setting.on_invalid != OnInvalid::Hold,
    delete_source: 3,
    unlabel_source: 2,
    unlabel_namespace: 1 if |setting| !setting.is_confined,
    change_selector: 2,
    recreate_merge_source: 1,
    move_entry: 5 if |setting| setting.format != Format::Concat,
    write_as_another: 4,
    remove_as_another: 2 if |setting| setting.format != Format::Concat,
    delete_target: 1 if |setting| setting.has_backups(),
    delete_key: 1 if |setting| setting.has_backups(),
    remove_ledger: 1 if |setting| !setting.has_large_base,
    spoil_contract: 6 if |setting| setting.has_contracts(),
    wipe_status: 2,
    retarget: 2,
    rival: 1 if |setting| !setting.is_remote,
    renew_token: 4 if |setting| setting.is_remote,
    suspend: 1,
    recreate_merge_target: 1,
    adopt: 4 if |setting| !setting.overwrites,
    move_in: 1,
];

/// The sources that anything can happen to, with their namespaces.
pub const TEAMS: [(&str, &str); 2] = [("alice", "east"), ("bob", "west")];
/// The sources that an entry moves between. They stay valid and selected, so that the entry is never revoked.
pub const CARRIERS: [(&str, &str); 2] = [("left", HOME), ("right", "west")];

fn team(stage: &mut Stage) -> &'static str {
    stage.pick(&TEAMS).0
}

async fn edit(stage: &mut Stage) -> Result<()> {
    let name = team(stage);
    stage.edit(name)?;
    stage.pause().await
}

async fn revoke(stage: &mut Stage) -> Result<()> {
    let name = team(stage);
    let entries = stage.world.sources[name].due(stage.setting.on_invalid).unwrap_or_default();
    stage.give(name, Fragment::Valid(entries.into_iter().skip(1).collect()))?;
    stage.pause().await
}

async fn spoil(stage: &mut Stage) -> Result<()> {
    let name = team(stage);
    stage.give(name, Fragment::Invalid)?;
    stage.pause().await
}

/// The fragment is valid, and must be treated as one that is not.
async fn exceed_quota(stage: &mut Stage) -> Result<()> {
    let (name, setting) = (team(stage), stage.setting);
    note("user", format_args!("{name} gives more than its quota"));
    let text = setting.format.write([&(stage.entry("greedy", setting.source_kind) + &"x".repeat(setting::QUOTA))]);
    stage.source(name).give(Fragment::Invalid, setting.on_invalid);
    let labels = json!({&stage.world.label: "yes"});
    let fields = json!({"metadata": {"labels": labels}, "data": {KEY: encode(setting.source_kind, &text)}});
    stage.apply(&stage.source_key(name), fields)?;
    stage.pause().await
}

async fn delete_source(stage: &mut Stage) -> Result<()> {
    let name = team(stage);
    stage.give(name, Fragment::Absent)?;
    stage.pause().await
}

/// In the same write, the source gets content that must never be merged.
async fn unlabel_source(stage: &mut Stage) -> Result<()> {
    let (name, setting) = (team(stage), stage.setting);
    note("user", format_args!("{name} loses its label"));
    let text = setting.format.write([&stage.entry("unselected", setting.source_kind)]);
    stage.source(name).give(Fragment::Absent, setting.on_invalid);
    let fields = json!({"metadata": {"labels": null}, "data": {KEY: encode(setting.source_kind, &text)}});
    stage.apply(&stage.source_key(name), fields)?;
    stage.pause().await
}

async fn unlabel_namespace(stage: &mut Stage) -> Result<()> {
    let ((name, namespace), on_invalid) = (TEAMS[0], stage.setting.on_invalid);
    let key = Key::new(Kind::NAMESPACE, "", namespace);
    note("user", format_args!("namespace {namespace} loses its label"));
    stage.apply(&key, json!({"metadata": {"labels": null}}))?;
    stage.source(name).deselect();
    stage.pause().await?;
    note("user", format_args!("namespace {namespace} has its label again"));
    stage.apply(&key, json!({"metadata": {"labels": {"tenant": "yes"}}}))?;
    stage.source(name).select(on_invalid);
    stage.pause().await
}

async fn change_selector(stage: &mut Stage) -> Result<()> {
    move_selector(stage, None).await
}

/// Moves to another label, in the order that keeps every source selected throughout. One may be deleted on the way.
pub async fn move_selector(stage: &mut Stage, deleted: Option<&str>) -> Result<()> {
    let (old, new) = (stage.world.label.clone(), stage.word("label"));
    stage.world.has_changed_selector = true;
    note("user", format_args!("the selector moves from {old} to {new}"));
    let selected = stage.world.sources.iter().filter(|(name, it)| *name != MOVER && it.fragment != Fragment::Absent);
    let mut keys: Vec<_> = selected.map(|(name, _)| stage.source_key(name)).collect();
    keys.iter().try_for_each(|key| stage.apply(key, json!({"metadata": {"labels": {&new: "yes"}}})))?;
    if let Some(name) = deleted {
        stage.give(name, Fragment::Absent)?;
        keys.retain(|key| key.name != name);
    }
    stage.pause().await?;
    stage.apply(&setting::merge_source(), json!({"spec": {"selector": {&old: null, &new: "yes"}}}))?;
    stage.pause().await?;
    keys.iter().try_for_each(|key| stage.apply(key, json!({"metadata": {"labels": {&old: null}}})))?;
    stage.world.label = new;
    stage.pause().await
}

async fn recreate_merge_source(stage: &mut Stage) -> Result<()> {
    stage.world.sources.values_mut().for_each(Source::deselect);
    remove(stage, &setting::merge_source()).await?;
    note("user", "creates the MergeSource");
    stage.apply(&setting::merge_source(), stage.setting.merge_source(&stage.world.label))?;
    stage.world.sources.values_mut().for_each(|source| source.select(stage.setting.on_invalid));
    stage.pause().await
}

/// The new source gives the entry before the old one drops it.
async fn move_entry(stage: &mut Stage) -> Result<()> {
    let [(left, _), (right, _)] = CARRIERS;
    let (from, to) = if stage.world.carrier == Some(left) { (left, right) } else { (right, left) };
    note("user", format_args!("an entry moves from {from} to {to}"));
    stage.world.carrier = Some(to);
    stage.let_a_move_go_unseen();
    for name in [to, from] {
        if stage.rng.bool() {
            stage.edit(name)?;
        } else {
            stage.give(name, Fragment::Valid(Entries::new()))?;
        }
        stage.pause().await?;
    }
    Ok(())
}

/// Adds an entry to the merged key, or a key of its own.
async fn write_as_another(stage: &mut Stage) -> Result<()> {
    let (setting, mut entries) = (stage.setting, stage.view().entries()?);
    let key = setting.target(&stage.world.target);
    let is_free = !stage.targets.get(&key).as_deref().is_some_and(is_managed);
    let has_ledger =
        stage.targets.get(&key).is_some_and(|it| it.value["metadata"]["annotations"][annotation::LEDGER].is_string());
    let author = match stage.rng.u8(..4) {
        0 => None,
        // A rival has left it without our name. Whether an edit is now undone depends on whether the status is lost.
        _ if is_free && setting.overwrites && (has_ledger || !merged(&entries).is_empty()) => None,
        _ if is_free || !setting.overwrites => setting.allows_a_base().then_some(OWNER),
        // Only merged entries show for sure that the base has been taken.
        _ => (!merged(&entries).is_empty()).then_some(INTRUDER),
    };
    if let Some(author) = author {
        entries.push(stage.entry(author, setting.target_kind));
        rewrite(stage, &entries)?;
    } else {
        let own = stage.word(OWNER);
        note("user", format_args!("adds the key {own} to {}", key.name));
        stage.apply(&key, json!({"data": {own: encode(setting.target_kind, "own")}}))?;
    }
    stage.pause().await
}

/// Removes a team's entry, which must come back, or one of its own, which must not.
async fn remove_as_another(stage: &mut Stage) -> Result<()> {
    let mut entries = stage.view().entries()?;
    let name = if stage.setting.overwrites || stage.rng.bool() { team(stage) } else { OWNER };
    if let Some(index) = entries.iter().rposition(|entry| author(entry) == name) {
        entries.remove(index);
        rewrite(stage, &entries)?;
    }
    stage.pause().await
}

pub fn rewrite(stage: &mut Stage, entries: &[String]) -> Result<()> {
    let (setting, key) = (stage.setting, stage.setting.target(&stage.world.target));
    note("user", format_args!("writes {}", key.name));
    stage.apply(&key, json!({"data": {KEY: encode(setting.target_kind, &setting.format.write(entries))}}))
}

/// The status must bring it back, also if a rival has had the target meanwhile.
async fn delete_target(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    let rival = if stage.rng.bool() && !stage.setting.is_remote { Some(bring_rival(stage, true).await?) } else { None };
    note("user", "deletes the target");
    let lost = expect_back(stage)?;
    stage.delete(&stage.setting.target(&stage.world.target))?;
    if let Some(rival) = rival {
        remove(stage, &rival).await?;
    }
    stage.until(PATIENCE, |view| view.is_restored(&lost)).await?;
    stage.settle().await
}

async fn delete_key(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    note("user", "deletes the merged key");
    let lost = expect_back(stage)?;
    stage.apply(&stage.setting.target(&stage.world.target), json!({"data": {KEY: null}}))?;
    stage.until(PATIENCE, |view| view.is_restored(&lost)).await?;
    stage.settle().await
}

/// The next write must have the base that the target has now. Returns all of its entries.
fn expect_back(stage: &mut Stage) -> Result<Vec<String>> {
    let entries = stage.view().entries()?;
    stage.world.targets.entry(stage.world.target.clone()).or_default().lost_base = Some(by(OWNER, &entries));
    Ok(entries)
}

/// At the same moment a team changes its fragment. Only the copy in the status says which entries must then go.
async fn remove_ledger(stage: &mut Stage) -> Result<()> {
    stage.settle_for_good().await?;
    note("user", "removes the ledger");
    let target = stage.setting.target(&stage.world.target);
    stage.apply(&target, json!({"metadata": {"annotations": {annotation::LEDGER: null}}}))?;
    match stage.rng.u8(..3) {
        0 => revoke(stage).await?,
        1 => spoil(stage).await?,
        _ => delete_source(stage).await?,
    }
    stage.settle_for_good().await
}

async fn spoil_contract(stage: &mut Stage) -> Result<()> {
    let key = setting::contract(stage.pick(&TEAMS).1);
    note("user", format_args!("edits or deletes the contract in {}", key.namespace));
    if stage.server.get(&key).is_some() && stage.rng.bool() {
        stage.apply(&key, json!({"data": {contract::KEY: "spoilt"}}))?;
    } else {
        stage.delete(&key)?;
    }
    stage.pause().await
}

/// In another cluster, only the status says which the former target is. So there it is never lost during a change.
async fn wipe_status(stage: &mut Stage) -> Result<()> {
    let is_remote = stage.setting.is_remote;
    if is_remote {
        stage.settle().await?;
    }
    note("user", "wipes both statuses");
    stage.wipe_status(&setting::merge_target())?;
    stage.wipe_status(&setting::merge_source())?;
    if is_remote { stage.settle().await } else { stage.pause().await }
}

async fn renew_token(stage: &mut Stage) -> Result<()> {
    stage.lead_to(setting::FAR)?;
    stage.pause().await
}

/// Names a new object, which may exist with a base of its own.
pub fn name_target(stage: &mut Stage) -> Result<()> {
    stage.world.target = stage.word("out");
    stage.world.set_tenure(Tenure::Named);
    if stage.setting.allows_a_base() && stage.rng.u8(..3) > 0 {
        let base = stage.entry(OWNER, stage.setting.target_kind);
        rewrite(stage, &[base])?;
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

async fn retarget(stage: &mut Stage) -> Result<()> {
    change_target(stage)?;
    if stage.rng.u8(..3) == 0 { wipe_status(stage).await } else { stage.pause().await }
}

/// The annotation must come back once the rival is gone. Until then, the status alone says whose the entries are.
async fn rival(stage: &mut Stage) -> Result<()> {
    stage.suspend(false)?;
    // With the status lost too, nothing would say that an edit which is not undone yet is no part of the base.
    if !by(INTRUDER, &stage.view().entries()?).is_empty() {
        stage.mend()?;
        stage.settle().await?;
    }
    let is_suspended = stage.rng.bool();
    let rival = bring_rival(stage, is_suspended).await?;
    edit(stage).await?;
    remove(stage, &rival).await?;
    let is_taken_back = |view: &View<'_>| {
        let target = view.targets.get(&view.setting.target(&view.world.target));
        let owner = target.as_ref().map(|it| &it.value["metadata"]["annotations"][annotation::MANAGED_BY]);
        let is_orphaned = !target.as_deref().is_some_and(is_managed) && !merged(&view.entries()?).is_empty();
        ensure!(
            owner != Some(&json!(format!("{HOME}/rival"))) && !is_orphaned,
            "the target is not taken back from the rival"
        );
        Ok(())
    };
    stage.until(2 * PATIENCE, is_taken_back).await
}

/// A second MergeTarget names the target, for another key, and someone hands it the annotation.
async fn bring_rival(stage: &mut Stage, is_suspended: bool) -> Result<Key> {
    let (rival, target) = (Key::new(Kind::MERGE_TARGET, HOME, "rival"), stage.setting.target(&stage.world.target));
    if stage.targets.get(&target).as_deref().is_some_and(is_managed) {
        note("user", format_args!("a rival takes the annotation, with suspend {is_suspended}"));
        let mut manifest = stage.setting.merge_target(&target.name);
        (manifest["spec"]["data"], manifest["spec"]["suspend"]) = (json!({"rival": {}}), json!(is_suspended));
        manifest["spec"]["publishContract"] = json!(false);
        stage.apply(&rival, manifest)?;
        stage
            .apply(&target, json!({"metadata": {"annotations": {annotation::MANAGED_BY: format!("{HOME}/rival")}}}))?;
    }
    stage.pause().await?;
    Ok(rival)
}

async fn suspend(stage: &mut Stage) -> Result<()> {
    stage.suspend(!stage.world.is_suspended)?;
    stage.pause().await
}

async fn recreate_merge_target(stage: &mut Stage) -> Result<()> {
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

/// The owner adds an entry, a team gives it too, and the owner hands it over, all before the controller has looked.
async fn adopt(stage: &mut Stage) -> Result<()> {
    let (name, before) = (team(stage), stage.view().entries()?);
    if merged(&before).is_empty() {
        return Ok(());
    }
    let entry = stage.entry(name, stage.setting.source_kind);
    let mut entries = before.clone();
    entries.insert(stage.rng.usize(..=before.len()), entry.clone());
    rewrite(stage, &entries)?;
    stage.add(name, &entry)?;
    if stage.adopt_all()? {
        count("met: adoption");
        // From now on, an earlier version of the fragment would take the entry out again.
        let shares = &mut stage.source(name).shares;
        shares.drain(..shares.len() - 1);
    } else {
        rewrite(stage, &before)?;
    }
    stage.pause().await
}

/// A target that was kept by hand has the teams' entries. Its MergeTarget is created suspended, adopts, and is resumed.
async fn move_in(stage: &mut Stage) -> Result<()> {
    stage.mend()?;
    delete_merge_target(stage).await?;
    // A policy against a team's entry would refuse the owner's write too.
    stage.allow_all();
    name_target(stage)?;
    let mut entries = stage.view().entries()?;
    for (name, _) in TEAMS {
        stage.edit(name)?;
        let at = stage.pick(&[0, entries.len()]);
        let shares = &mut stage.source(name).shares;
        shares.drain(..shares.len() - 1);
        entries.splice(at..at, shares[0].clone());
    }
    rewrite(stage, &entries)?;
    note("user", "creates the MergeTarget, suspended");
    let mut manifest = stage.setting.merge_target(&stage.world.target);
    manifest["spec"]["suspend"] = json!(true);
    (stage.world.is_first_target, stage.world.is_suspended) = (true, true);
    stage.apply(&setting::merge_target(), manifest)?;
    stage.pause().await?;
    if stage.adopt_all()? {
        stage.world.targets.entry(stage.world.target.clone()).or_default().adopted = stage.view().entries()?;
    }
    stage.pause().await?;
    stage.suspend(false)?;
    // Until then it has no finalizer, and deleting it would leave the entries as they were.
    let is_claimed = |view: &View<'_>| {
        let target = view.targets.get(&view.setting.target(&view.world.target));
        ensure!(target.as_deref().is_some_and(is_managed), "the target is not claimed");
        Ok(())
    };
    stage.until(2 * PATIENCE, is_claimed).await
}

/// By the time that the MergeTarget is gone, every target that it has had must be released.
pub async fn delete_merge_target(stage: &mut Stage) -> Result<()> {
    stage.suspend(false)?;
    stage.world.set_tenure(Tenure::GivenUp);
    remove(stage, &setting::merge_target()).await?;
    // The status, which had the base of a deleted target, is gone too.
    stage.world.targets.values_mut().for_each(|target| target.lost_base = None);
    stage.view().former_targets_are_released()
}

/// Deletes a resource, and waits for its finalizer. The faults go on, and end in their own time.
async fn remove(stage: &mut Stage, key: &Key) -> Result<()> {
    note("user", format_args!("deletes {} {}", key.kind.name, key.name));
    stage.delete(key)?;
    stage.pause().await?;
    let is_gone = |view: &View<'_>| {
        ensure!(view.server.get(key).is_none(), "{} is not let go", key.name);
        Ok(())
    };
    stage.until(2 * PATIENCE, is_gone).await
}
