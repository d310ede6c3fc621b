//! Builds the next object around the planned keys: our annotations, `targetMetadata`, and whether it exists at all.

use std::collections::BTreeMap;

use crate::{
    api::{DeletionPolicy, Kind, Object, SALT_KEY, TargetMetadata, annotation},
    ledger::{self, Ledger, Seal},
    plan::{
        admit::Room,
        outcome::{NextListing, Outcomes},
        stored::StoredTarget,
    },
};

type Map = BTreeMap<String, String>;

pub struct NextObject {
    pub object: Object,
    /// The ledger for the status. It follows another writer's edits, for which the annotation is not written.
    pub ledger_copy: Option<String>,
}

/// None if the object should not exist.
pub fn next_object(target: &StoredTarget<'_>, outcomes: &Outcomes) -> Option<NextObject> {
    let snapshot = target.snapshot;
    let merge_target = &snapshot.merge_target;
    let spec = &merge_target.spec;
    let mut next = match snapshot.live.object() {
        Some(live) => live.clone(),
        None if snapshot.releasing => return None,
        None => Object { secret_type: spec.secret_type.clone(), ..Object::new(&target.id) },
    };
    let mut ledger = Ledger { salt: target.salt, created: target.is_created(), ..Ledger::default() };
    if let Some(last) = &target.ledger {
        ledger.labels.clone_from(&last.labels);
        ledger.annotations.clone_from(&last.annotations);
        let unplanned = last.keys.iter().filter(|(key, _)| !outcomes.contains_key(*key));
        ledger.keys = unplanned.map(|(key, record)| (key.clone(), record.clone())).collect();
    }
    for (key, outcome) in outcomes {
        match &outcome.value {
            Some(value) => next.data.insert(key.clone(), value.clone()),
            None => next.data.remove(key),
        };
        if !matches!(outcome.listing, NextListing::Unlisted) {
            ledger.keys.insert(key.clone(), outcome.record().cloned());
        }
    }

    if !snapshot.releasing && ledger.keys.keys().all(|key| merge_target.settings(key).is_some()) {
        ledger.merged_for = target.own_mark();
    }

    let retains = snapshot.releasing && spec.deletion_policy == DeletionPolicy::Retain;
    let mut labels = next.metadata.labels.clone().unwrap_or_default();
    let mut annotations = next.metadata.annotations.clone().unwrap_or_default();
    if !retains {
        let wanted = if snapshot.releasing { &TargetMetadata::default() } else { &spec.target_metadata };
        apply(&mut labels, &mut ledger.labels, &wanted.labels);
        apply(&mut annotations, &mut ledger.annotations, &wanted.annotations);
    }
    if !snapshot.releasing || target.is_annotated_as_ours() {
        annotations.remove(annotation::MANAGED_BY);
        annotations.remove(annotation::MANAGED_REMOTELY);
    }
    if !snapshot.releasing {
        annotations.insert(annotation::MANAGED_BY.into(), merge_target.name().to_string());
        if merge_target.is_remote() {
            let uid = merge_target.metadata.uid.as_deref().or(snapshot.remote_mark());
            annotations.insert(annotation::MANAGED_REMOTELY.into(), uid.unwrap_or_default().into());
        }
    }
    let has_ledger = !snapshot.releasing || !ledger.keys.is_empty();
    if !has_ledger && annotations.remove(annotation::LEDGER).is_some() && target.id.kind == Kind::Secret {
        next.data.remove(SALT_KEY);
    }

    let was_ours = target.ledger.is_some() || target.is_annotated_as_ours();
    // A finalizer would keep a deleted object in place, with all its merged entries.
    let is_bare = next.data.is_empty()
        && labels.is_empty()
        && next.metadata.finalizers.as_ref().is_none_or(Vec::is_empty)
        && annotations.keys().all(|name| name.starts_with(annotation::PREFIX));
    if snapshot.releasing && !retains && ledger.created && was_ours && is_bare {
        return None;
    }
    set(&mut next.metadata.labels, labels);
    set(&mut next.metadata.annotations, annotations);
    let ledger_copy = if has_ledger { store_ledger(target, &ledger, &mut next) } else { None };
    Some(NextObject { object: next, ledger_copy })
}

/// An empty map and a missing one are the same, so neither replaces the other.
fn set(field: &mut Option<Map>, map: Map) {
    if map.is_empty() {
        field.take_if(|old| !old.is_empty());
    } else {
        *field = Some(map);
    }
}

/// Puts the ledger on `next`, unless nothing else would be written and it has the same owners. Returns its copy.
fn store_ledger(target: &StoredTarget<'_>, ledger: &Ledger, next: &mut Object) -> Option<String> {
    let snapshot = target.snapshot;
    let live = snapshot.live.object();
    let was_sealed = live.and_then(|live| live.annotation(annotation::LEDGER)).map(ledger::is_sealed);
    // A Secret from before salts gets one with its next change of data, so that an upgrade changes none.
    let keeps_data = was_sealed == Some(false) && live.is_some_and(|live| live.data == next.data);
    let may_add_salt = !keeps_data && next.immutable != Some(true) && !snapshot.releasing;
    if may_add_salt
        && Seal::of(next).is_none()
        && let Some(fresh) = Seal::fresh(snapshot)
    {
        next.data.insert(SALT_KEY.into(), fresh.salt);
    }

    let seal = Seal::of(next);
    let text = ledger::encode(ledger, seal.as_ref());
    // Unless the ledger says so, a key that is retained now would be released under a later `deletionPolicy`.
    let starts_to_retain = target.has_merged_every_key() && ledger.merged_for.is_none();
    let is_current = live == Some(next)
        && !starts_to_retain
        && was_sealed == Some(seal.is_some())
        && target.ledger.as_ref().is_some_and(|last| !last.is_copy && last.has_same_owners(ledger));
    if !is_current {
        next.metadata.annotations.get_or_insert_default().insert(annotation::LEDGER.into(), text.clone());
    }
    // More people can read the status than a Secret's metadata, so a Secret's ledger only goes there encrypted.
    (next.kind == Kind::ConfigMap || seal.is_some()).then_some(text)
}

/// Sets `wanted`, and removes what was `owned` and is not wanted now. One that was already right stays another's.
fn apply(map: &mut Map, owned: &mut Vec<String>, wanted: &Map) {
    for name in owned.extract_if(.., |name| !wanted.contains_key(name)) {
        map.remove(&name);
    }
    for (name, value) in wanted.iter().filter(|(name, _)| !name.starts_with(annotation::PREFIX)) {
        if map.insert(name.clone(), value.clone()).as_ref() != Some(value) && !owned.contains(name) {
            owned.push(name.clone());
        }
    }
    owned.sort();
}

/// At most how much room the next object takes for a salt, and for annotations other than the ledger's records.
pub fn overhead(target: &StoredTarget<'_>) -> Room {
    /// For our annotations' names, the MergeTarget's name, and the ledger's header.
    const OWN: usize = 512;
    const REMOTE_MARK: usize = 128;
    let merge_target = &target.snapshot.merge_target;
    let live = target.snapshot.live.object();
    let wanted = &merge_target.spec.target_metadata;
    let foreign = live.and_then(|live| live.metadata.annotations.as_ref()).into_iter().flatten().filter(|(name, _)| {
        ![annotation::LEDGER, annotation::MANAGED_BY, annotation::MANAGED_REMOTELY].contains(&name.as_str())
            && !wanted.annotations.contains_key(*name)
    });
    let others: usize = foreign.chain(&wanted.annotations).map(|(name, value)| name.len() + value.len()).sum();
    let listed: usize = wanted.labels.keys().chain(wanted.annotations.keys()).map(|name| 2 * name.len() + 4).sum();
    let remote = if merge_target.is_remote() { REMOTE_MARK } else { 0 };
    let seal = if target.id.kind == Kind::Secret { Seal::BYTES } else { 0 };
    let has_salt = live.and_then(Seal::of).is_some();
    Room { value: if has_salt { 0 } else { seal }, ledger: OWN + remote + seal + listed + others }
}
