//! What must hold of each write by the controller, judged against the version that it replaced.

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::{api::annotation, contract};
use serde_json::Value;

use crate::{
    api::{Change, Kind, Object},
    format::{Entries, INTRUDER, OWNER, author, by},
    setting::{KEY, Setting},
    world::{Tenure, World},
};

/// One write of a target.
struct Write<'a> {
    name: &'a str,
    change: &'a Change,
    before: Vec<String>,
    after: Vec<String>,
    /// Whether it takes the MergeTarget's name off the object, or deletes that.
    releases: bool,
}

const CHECKS: [fn(&Write<'_>, &mut World) -> Result<()>; 5] =
    [nothing_is_doubled, other_keys_stay, foreign_entries_stay, a_release_is_whole_and_final, each_source_has_a_share];

pub fn check_target(setting: &Setting, world: &mut World, change: &Change) -> Result<()> {
    let write = Write {
        name: &change.key.name,
        change,
        before: setting.entries(change.before.as_deref())?,
        after: setting.entries(change.after.as_deref())?,
        releases: !change.after.as_deref().is_some_and(is_managed),
    };
    CHECKS.iter().try_for_each(|check| check(&write, world))
}

/// The controller changes neither the data nor the labels of what is not a target, and a contract has nobody's entries.
pub fn check_other(world: &World, change: &Change) -> Result<()> {
    if change.key.kind == Kind::CONFIG_MAP && change.key.name.starts_with(contract::PREFIX) {
        let text = change.after.as_ref().map(|it| it.value["data"].to_string()).unwrap_or_default();
        let mut authors = world.sources.keys().map(String::as_str).chain([OWNER]);
        ensure!(authors.all(|name| !text.contains(&format!("{name}."))), "a contract has an entry: {text}");
        return Ok(());
    }
    let Some((before, after)) = change.before.as_ref().zip(change.after.as_ref()) else { return Ok(()) };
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

fn nothing_is_doubled(write: &Write<'_>, _: &mut World) -> Result<()> {
    ensure!(Entries::from_iter(write.after.clone()).len() == write.after.len(), "an entry is doubled");
    Ok(())
}

fn other_keys_stay(write: &Write<'_>, _: &mut World) -> Result<()> {
    let data = write.change.before.as_ref().and_then(|before| before.value["data"].as_object());
    for (key, value) in data.into_iter().flatten().filter(|(key, _)| *key != KEY && author(key) == OWNER) {
        let after = write.change.after.as_ref().map_or(&Value::Null, |after| &after.value["data"][key]);
        ensure!(after == value, "another writer's key {key} is lost");
    }
    Ok(())
}

fn foreign_entries_stay(write: &Write<'_>, world: &mut World) -> Result<()> {
    let lost_base = world.targets.get_mut(write.name).and_then(|target| target.lost_base.take());
    let (before, after) = (lost_base.unwrap_or_else(|| by(OWNER, &write.before)), by(OWNER, &write.after));
    ensure!(before.is_subset(&after), "another writer's entries are lost: {:?}", &before - &after);
    ensure!(after.is_subset(&before), "entries that another writer removed are back: {:?}", &after - &before);
    ensure!(by(INTRUDER, &write.after).is_subset(&by(INTRUDER, &write.before)), "an edit that was undone is back");
    Ok(())
}

fn a_release_is_whole_and_final(write: &Write<'_>, world: &mut World) -> Result<()> {
    let tenure = &mut world.targets.get_mut(write.name).context("no MergeTarget has named this object")?.tenure;
    if !write.releases {
        ensure!(*tenure != Tenure::Released, "a target that was released is merged again");
    } else if *tenure != Tenure::Named {
        *tenure = Tenure::Released;
        ensure!(merged(&write.after).is_empty(), "a release leaves {:?}", merged(&write.after));
    }
    Ok(())
}

fn each_source_has_a_share(write: &Write<'_>, world: &mut World) -> Result<()> {
    if world.targets[write.name].tenure == Tenure::Released {
        return Ok(());
    }
    let entries = merged(&write.after);
    let stray = entries.iter().find(|entry| !world.sources.contains_key(author(entry)));
    ensure!(stray.is_none(), "no source that may feed the target has given {stray:?}");

    // A key that is held keeps its value, also one that has no merged entries yet.
    let may_be_early = world.has_changed_selector && world.is_first_target && merged(&write.before).is_empty();
    let is_merged = entries != merged(&write.before);
    for (name, source) in &mut world.sources {
        let (before, after) = (by(name, &write.before), by(name, &write.after));
        if before != after {
            let shares = source.shares.clone();
            ensure!(
                source.show(&after),
                "{name} goes from {before:?} to {after:?}, but may only have one of {shares:?}"
            );
        } else if is_merged && after.is_empty() && !source.was_rejected {
            source.was_rejected = may_be_early;
            ensure!(
                may_be_early || source.shares.contains(&after),
                "{name} is left out, but has had only {:?}",
                source.shares
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use cmmc_shared::api::OnInvalid;
    use serde_json::json;

    use super::*;
    use crate::{format::Format, world::Fragment};

    /// Judges these versions of a target. The source has given a.1, then a.2, then something invalid.
    fn judge(versions: &[&str]) -> String {
        let drawn = Setting::draw(&mut fastrand::Rng::with_seed(0));
        let setting = Setting { format: Format::Lines, target_kind: Kind::CONFIG_MAP, ..drawn };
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
            check_target(&setting, &mut world, &Change { version: 0, key, user: String::new(), before, after })
        });
        result.err().map(|error| error.to_string()).unwrap_or_default()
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
