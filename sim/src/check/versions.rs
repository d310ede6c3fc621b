//! What must hold of each write by the controller, judged against the version that it replaced.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::{api::annotation, contract};

use super::order;
use crate::{
    api::{Change, Kind, Object},
    format::{Entries, INTRUDER, OWNER, author, by, slot},
    journal::count,
    route::Route,
    setting::Setting,
    world::{Tenure, World},
};

/// What one write of a target does to one key.
struct KeyWrite<'a> {
    target: &'a str,
    key: &'static str,
    before: Vec<String>,
    after: Vec<String>,
}

pub fn check_target(setting: &Setting, world: &mut World, change: &Change) -> Result<()> {
    other_keys_stay(change)?;
    a_release_is_whole_and_final(setting, world, change)?;
    for key in setting.keys() {
        let write = KeyWrite {
            target: &change.key.name,
            key,
            before: setting.entries_in(change.before.as_deref(), key)?,
            after: setting.entries_in(change.after.as_deref(), key)?,
        };
        check_key(&write, world).with_context(|| format!("in the key {key}"))?;
    }
    Ok(())
}

fn check_key(write: &KeyWrite<'_>, world: &mut World) -> Result<()> {
    let slots: BTreeSet<_> = write.after.iter().map(|entry| slot(entry)).collect();
    ensure!(slots.len() == write.after.len(), "an entry is doubled, or two have one slot");
    foreign_entries_stay(write, world)?;
    each_source_has_a_share(write, world)?;
    order::check(world, &write.before, &write.after)
}

/// The controller changes neither the data nor the labels of what is not a target, and a contract has nobody's entries.
pub fn check_other(world: &World, change: &Change) -> Result<()> {
    if change.key.kind == Kind::CONFIG_MAP && change.key.name.starts_with(contract::PREFIX) {
        let text = change.after.as_ref().map(|contract| contract.value["data"].to_string()).unwrap_or_default();
        let mut authors = world.sources.keys().map(String::as_str).chain([OWNER]);
        ensure!(authors.all(|name| !text.contains(&format!("{name}."))), "a contract has an entry: {text}");
        return Ok(());
    }
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return Ok(()) };
    for part in ["/data", "/metadata/labels"] {
        ensure!(before.value.pointer(part) == after.value.pointer(part), "the controller has changed {part}");
    }
    Ok(())
}

pub fn is_managed(target: &Object) -> bool {
    target.value["metadata"]["annotations"][annotation::MANAGED_BY].is_string()
}

/// The entries that came from a source.
pub fn merged(entries: &[String]) -> Entries {
    entries.iter().filter(|entry| ![OWNER, INTRUDER].contains(&author(entry))).cloned().collect()
}

fn other_keys_stay(change: &Change) -> Result<()> {
    let Some(data) = change.before.as_ref().and_then(|before| before.value["data"].as_object()) else { return Ok(()) };
    for (key, value) in data.iter().filter(|(key, _)| author(key) == OWNER) {
        let stays = change.after.as_ref().is_some_and(|after| after.value["data"][key] == *value);
        ensure!(stays, "another writer's key {key} is lost");
    }
    Ok(())
}

fn a_release_is_whole_and_final(setting: &Setting, world: &mut World, change: &Change) -> Result<()> {
    let target = world.targets.get_mut(&change.key.name).context("no MergeTarget has named this object")?;
    if change.after.as_deref().is_some_and(is_managed) {
        ensure!(target.tenure != Tenure::Released, "a target that was released is merged again");
    } else if target.tenure != Tenure::Named {
        target.tenure = Tenure::Released;
        let left = merged(&setting.entries(change.after.as_deref())?);
        ensure!(left.is_empty(), "a release leaves {left:?}");
    }
    Ok(())
}

fn foreign_entries_stay(write: &KeyWrite<'_>, world: &mut World) -> Result<()> {
    let lost_base = world.targets.get_mut(write.target).and_then(|target| target.lost_bases.remove(write.key));
    let before = lost_base.unwrap_or_else(|| by(OWNER, &write.before));
    let after = by(OWNER, &write.after);
    ensure!(before.is_subset(&after), "another writer's entries are lost: {:?}", &before - &after);
    ensure!(after.is_subset(&before), "entries that another writer removed are back: {:?}", &after - &before);
    ensure!(by(INTRUDER, &write.after).is_subset(&by(INTRUDER, &write.before)), "an edit that was undone is back");
    Ok(())
}

fn each_source_has_a_share(write: &KeyWrite<'_>, world: &mut World) -> Result<()> {
    if world.targets[write.target].tenure == Tenure::Released {
        return Ok(());
    }
    let entries = merged(&write.after);
    for entry in &entries {
        let source = world.sources.get(author(entry)).filter(|source| source.target_key() == write.key);
        ensure!(source.is_some(), "no source that may feed the key has given {entry}");
    }

    // A key that is held keeps its value, also one that has no merged entries yet.
    let is_merged = entries != merged(&write.before);
    let may_have_old_selector = world.has_changed_selector && world.is_first_target && merged(&write.before).is_empty();
    for (name, source) in world.sources.iter_mut().filter(|(_, source)| source.target_key() == write.key) {
        let before = by(name, &write.before);
        let after = by(name, &write.after);
        if before != after {
            let shares = source.shares.clone();
            ensure!(
                source.show(&after),
                "{name} goes from {before:?} to {after:?}, but may only have one of {shares:?}"
            );
            count(match source.route {
                Route::Main => "met: write for the main MergeSource",
                Route::HigherOrder => "met: write for a second MergeSource of one key",
                Route::SecondKey => "met: write of a second key",
                Route::Pattern => "met: write of a pattern's key",
            });
        } else if !after.is_empty() {
            source.keep(after);
        } else if is_merged && !source.may_be_left_out() {
            if may_have_old_selector && source.route == Route::Main {
                source.was_rejected = true;
            } else {
                ensure!(source.shares.contains(&after), "{name} is left out, but has had only {:?}", source.shares);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use cmmc_shared::api::OnInvalid;
    use k8s_openapi::jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::{format::Format, route::KEY, world::Fragment};

    /// Judges these versions of a target. The source has given a.1, then a.2, then something invalid.
    fn judge(versions: &[&str]) -> String {
        let drawn = Setting::draw(&mut fastrand::Rng::with_seed(0));
        let setting = Setting { format: Format::Lines, target_kind: Kind::CONFIG_MAP, routes: &[Route::Main], ..drawn };
        let mut world = World { target: "out".into(), ..World::default() };
        world.set_tenure(Tenure::Named);
        let valid = |entry: &str| Fragment::Valid([entry.into()].into());
        for (name, fragment) in
            [("a", valid("a.1")), ("a", valid("a.2")), ("a", Fragment::Invalid), ("b", valid("b.1"))]
        {
            world.sources.entry(name.into()).or_default().give(fragment, OnInvalid::KeepLast);
        }
        let object = |text: &str| {
            let metadata = json!({"annotations": {annotation::MANAGED_BY: "home/merged"}});
            Some(Object::new(json!({"metadata": metadata, "data": {KEY: text.replace(' ', "\n")}})))
        };
        let result = versions.windows(2).try_for_each(|pair| {
            let (key, before, after) = (setting.target("out"), object(pair[0]), object(pair[1]));
            check_target(
                &setting,
                &mut world,
                &Change { version: 0, time: Timestamp::UNIX_EPOCH, key, user: String::new(), before, after },
            )
        });
        result.err().map(|error| format!("{error:#}")).unwrap_or_default()
    }

    #[test]
    fn a_controller_may_show_each_share_in_turn_or_skip_some() {
        assert_eq!(judge(&["owner.1", "owner.1 a.1 b.1", "owner.1 a.2 b.1"]), "");
        assert_eq!(judge(&["owner.1", "owner.1 b.1"]), "");
    }

    #[test]
    fn a_version_that_loses_doubles_revives_or_makes_up_an_entry_is_found() {
        let cases: [(&[&str], &str); 8] = [
            (&["owner.1", "b.1"], "entries are lost"),
            (&["", "owner.1 b.1"], "removed are back"),
            (&["", "b.1 b.1"], "doubled"),
            (&["", "a.1"], "b is left out"),
            (&["", "a.1 b.1", "b.1"], r#"a goes from {"a.1"} to {}"#),
            (&["", "a.2 b.1", "a.1 b.1"], r#"a goes from {"a.2"} to {"a.1"}"#),
            (&["", "a.1 a.2 b.1"], r#"to {"a.1", "a.2"}"#),
            (&["", "b.1 c.1"], "no source"),
        ];
        for (versions, cause) in cases {
            assert!(judge(versions).contains(cause), "{versions:?}: {}", judge(versions));
        }
    }
}
