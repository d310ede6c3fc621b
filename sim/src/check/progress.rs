//! What must come to hold once the faults have stopped.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use cmmc_shared::contract;

use super::{
    order::common,
    versions::{is_managed, merged},
    view::View,
};
use crate::{
    api::Key,
    format::{Format, INTRUDER, author, by},
    journal::count,
    route::Route,
    setting::{self, KEY, NAMESPACES, VALIDATORS},
    world::{Fragment, Tenure},
};

/// Everything is as planned, and the statuses say so.
pub fn check(view: &View<'_>) -> Result<()> {
    former_targets_are_released(view)?;
    problems_name_the_invalid_sources(view)?;
    if view.setting.has_validator {
        let left = view.server.all().into_iter().find(|(key, _)| key.namespace == VALIDATORS);
        ensure!(left.is_none(), "{:?} is left", left.map(|(key, _)| key));
    }
    if view.setting.has_contracts() {
        contracts_are_current(view)?;
    } else {
        contracts_are_gone(view)?;
    }
    for route in view.setting.routes {
        ready_is(view, &setting::merge_source_of(*route), "True")?;
    }
    let mut ready = "True";
    for key in view.setting.keys() {
        if view.is_held(key) {
            ready = "Unknown";
        } else {
            key_has_its_planned_value(view, key)?;
        }
    }
    ready_is(view, &setting::merge_target(), ready)
}

fn contracts_are_current(view: &View<'_>) -> Result<()> {
    for namespace in NAMESPACES {
        let stored = view.server.get(&setting::contract(namespace));
        let text = stored.as_ref().and_then(|stored| stored.value["data"][contract::KEY].as_str());
        let has_label = text.is_some_and(|text| text.contains(&format!("{}:", view.world.label)));
        ensure!(has_label, "the contract in {namespace} is {text:?}");
    }
    Ok(())
}

pub fn contracts_are_gone(view: &View<'_>) -> Result<()> {
    for namespace in NAMESPACES {
        ensure!(view.server.get(&setting::contract(namespace)).is_none(), "{namespace} has a contract");
    }
    Ok(())
}

/// The key that was deleted is back, in its order. A held key comes back with the edits that were waiting.
pub fn key_is_restored(view: &View<'_>, key: &str, lost: &[String]) -> Result<()> {
    ensure!(lost.is_empty() || view.has_key(key), "the key {key} is not back");
    if view.is_held(key) {
        let mut kept = view.world.invalid_sources().flat_map(|(name, _)| by(name, lost));
        return kept.try_for_each(|entry| view.has(&entry));
    }
    let entries = view.entries_in(key)?;
    ensure!(entries == lost, "the key {key} had {lost:?}, and is restored with {entries:?}");
    Ok(())
}

pub fn former_targets_are_released(view: &View<'_>) -> Result<()> {
    for (name, _) in view.world.targets.iter().filter(|(_, target)| target.tenure != Tenure::Named) {
        let target = view.targets.get(&view.setting.target(name));
        let left = merged(&view.setting.entries(target.as_deref())?);
        ensure!(left.is_empty() && !target.as_deref().is_some_and(is_managed), "{name} is not released: {left:?}");
    }
    Ok(())
}

fn key_has_its_planned_value(view: &View<'_>, key: &str) -> Result<()> {
    let entries = view.entries_in(key)?;
    ensure!(by(INTRUDER, &entries).is_empty(), "another writer's edit is not undone");
    for (name, source) in view.world.sources_of_key(key) {
        let found = by(name, &entries);
        if let Some(due) = source.due(view.setting.on_invalid) {
            ensure!(due == found, "{name} has {found:?} in the target, and not {due:?}");
        }
        // Each key of the pattern has one source.
        if source.route == Route::Pattern && source.fragment == Fragment::Absent {
            ensure!(!view.has_key(key), "the key {key} of a pattern outlives its source");
            count("met: key of a pattern that went with its source");
        }
    }
    key_is_in_order(view, key, &entries)
}

fn key_is_in_order(view: &View<'_>, key: &str, entries: &[String]) -> Result<()> {
    let adopted = &view.world.targets[&view.world.target].adopted;
    if key == KEY && !adopted.is_empty() {
        let staying = common(entries, adopted);
        ensure!(staying == common(adopted, entries), "the entries were adopted as {adopted:?}, and are {entries:?}");
        if merged(&staying).len() > 1 {
            count("met: order of adopted entries");
        }
    } else if view.setting.format == Format::Concat {
        // The base comes first. Under the other strategies, another writer may have changed the order.
        let rank = |entry: &String| {
            let source = view.world.sources.get(author(entry))?;
            Some((source.route.order(), source.qualified_name()))
        };
        ensure!(entries.iter().is_sorted_by_key(rank), "the order is wrong: {entries:?}");
    }
    Ok(())
}

fn problems_name_the_invalid_sources(view: &View<'_>) -> Result<()> {
    let blamed = view.blamed()?;
    let mut invalid = BTreeSet::new();
    for (name, source) in view.world.invalid_sources() {
        // The validator judges only data that is to be written, so it does not see a key that another source holds.
        let key = source.target_key();
        let is_held = view.is_held(key) && view.world.sources_of_key(key).any(|(other, _)| blamed.contains(other));
        if blamed.contains(name) || !(source.is_poisoned && is_held) {
            invalid.insert(name.clone());
        }
    }
    ensure!(blamed == invalid, "the status blames {blamed:?}, and not {invalid:?}");
    Ok(())
}

fn ready_is(view: &View<'_>, resource: &Key, status: &str) -> Result<()> {
    let ready = view.ready(resource)?;
    ensure!(ready["status"] == status, "Ready of {} is not {status}: {ready}", resource.name);
    Ok(())
}
