//! Builds the next object around the planned keys: our annotations, `targetMetadata`, and whether it exists at all.

use std::collections::BTreeMap;

use super::{
    outcome::{NextListing, Outcome},
    stored::StoredTarget,
};
use crate::{
    api::{DeletionPolicy, Kind, Object, ObjectRef, SALT_KEY, TargetMetadata, annotation},
    ledger::{Ledger, Seal},
    plan::admit::Room,
    select::Snapshot,
};

type Map = BTreeMap<String, String>;

pub struct NextObject {
    pub object: Object,
    /// The ledger for the status. It follows another writer's edits, for which the annotation is not written.
    pub ledger_copy: Option<String>,
}

pub fn next_object(
    StoredTarget { snapshot, ledger: last, salt, .. }: StoredTarget<'_>,
    target: &ObjectRef,
    created: bool,
    outcomes: &BTreeMap<String, Outcome>,
) -> Option<NextObject> {
    let spec = &snapshot.merge_target.spec;
    let mut next = match snapshot.live.object() {
        Some(live) => live.clone(),
        None if snapshot.releasing => return None,
        None => Object { secret_type: spec.secret_type.clone(), ..Object::new(target) },
    };
    let was_ours = last.is_some() || snapshot.annotated_owner() == Some(snapshot.merge_target.name());
    let (labels, annotations) = last.map(|it| (it.labels.clone(), it.annotations.clone())).unwrap_or_default();
    let unplanned = last.into_iter().flat_map(|it| &it.keys).filter(|(key, _)| !outcomes.contains_key(*key));
    let keys = unplanned.map(|(key, record)| (key.clone(), record.clone())).collect();
    let mut ledger = Ledger { salt, created, labels, annotations, keys, is_copy: false };
    for (key, outcome) in outcomes {
        match &outcome.value {
            Some(value) => next.data.insert(key.clone(), value.clone()),
            None => next.data.remove(key),
        };
        match &outcome.listing {
            NextListing::Recorded(record) => ledger.keys.insert(key.clone(), Some(record.clone())),
            NextListing::Uncut => ledger.keys.insert(key.clone(), None),
            NextListing::Unlisted => None,
        };
    }

    let retains = snapshot.releasing && spec.deletion_policy == DeletionPolicy::Retain;
    let (mut labels, mut annotations) =
        (next.metadata.labels.clone().unwrap_or_default(), next.metadata.annotations.clone().unwrap_or_default());
    if !retains {
        let wanted = if snapshot.releasing { &TargetMetadata::default() } else { &spec.target_metadata };
        keep(&mut labels, &mut ledger.labels, &wanted.labels);
        keep(&mut annotations, &mut ledger.annotations, &wanted.annotations);
    }
    if !snapshot.releasing {
        annotations.insert(annotation::MANAGED_BY.into(), snapshot.merge_target.name().to_string());
        annotations.remove(annotation::MANAGED_REMOTELY);
        if snapshot.merge_target.is_remote() {
            let uid = snapshot.merge_target.metadata.uid.as_deref().or(snapshot.remote_mark());
            annotations.insert(annotation::MANAGED_REMOTELY.into(), uid.unwrap_or_default().into());
        }
    } else if snapshot.annotated_owner() == Some(snapshot.merge_target.name()) {
        annotations.remove(annotation::MANAGED_BY);
        annotations.remove(annotation::MANAGED_REMOTELY);
    }
    let has_ledger = !snapshot.releasing || !ledger.keys.is_empty();
    if !has_ledger && annotations.remove(annotation::LEDGER).is_some() && target.kind == Kind::Secret {
        next.data.remove(SALT_KEY);
    }

    let is_bare = next.data.is_empty()
        && labels.is_empty()
        && annotations.keys().all(|name| name.starts_with(annotation::PREFIX));
    if snapshot.releasing && !retains && created && was_ours && is_bare {
        return None;
    }
    for (field, map) in [(&mut next.metadata.labels, labels), (&mut next.metadata.annotations, annotations)] {
        if field.as_ref().map_or(!map.is_empty(), |old| *old != map) {
            *field = Some(map).filter(|map| !map.is_empty());
        }
    }
    let ledger_copy = if has_ledger { store_ledger(snapshot, last, &ledger, &mut next) } else { None };
    Some(NextObject { object: next, ledger_copy })
}

/// Puts the ledger on `next`, unless nothing else would be written and it has the same owners. Returns its copy.
fn store_ledger(snapshot: &Snapshot, last: Option<&Ledger>, ledger: &Ledger, next: &mut Object) -> Option<String> {
    let live = snapshot.live.object();
    let stored = live.and_then(|live| live.annotation(annotation::LEDGER));
    // A Secret from before salts gets one with its next change of data, so that an upgrade changes none.
    let keeps_data =
        stored.is_some_and(|stored| !Ledger::is_sealed(stored)) && live.is_some_and(|it| it.data == next.data);
    let may_add_salt = !keeps_data && next.immutable != Some(true) && !snapshot.releasing;
    if let (None, Some(fresh), true) = (Seal::of(next), Seal::fresh(snapshot), may_add_salt) {
        next.data.insert(SALT_KEY.into(), fresh.salt);
    }

    let seal = Seal::of(next);
    let text = ledger.encode(seal.as_ref());
    let is_current = live == Some(next)
        && stored.is_some_and(|stored| Ledger::is_sealed(stored) == seal.is_some())
        && last.is_some_and(|last| !last.is_copy && last.has_same_owners(ledger));
    if !is_current {
        next.metadata.annotations.get_or_insert_default().insert(annotation::LEDGER.into(), text.clone());
    }
    // More people can read the status than a Secret's metadata.
    (next.kind == Kind::ConfigMap || seal.is_some()).then_some(text)
}

/// Sets `wanted` and removes what was `owned` and is not wanted now. One that was already right stays another's.
fn keep(map: &mut Map, owned: &mut Vec<String>, wanted: &Map) {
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
pub fn overhead(snapshot: &Snapshot) -> Room {
    let is_secret = snapshot.target.as_ref().is_ok_and(|target| target.kind == Kind::Secret);
    let seal = if is_secret { Seal::BYTES } else { 0 };
    let has_salt = snapshot.live.object().and_then(Seal::of).is_some();
    Room { value: if has_salt { 0 } else { seal }, ledger: seal + annotation_bytes(snapshot) }
}

fn annotation_bytes(snapshot: &Snapshot) -> usize {
    /// Our annotations' names, the MergeTarget's name, and the ledger's header.
    const OWN: usize = 512;
    const REMOTE_MARK: usize = 128;
    let wanted = &snapshot.merge_target.spec.target_metadata;
    let live = snapshot.live.object().and_then(|live| live.metadata.annotations.as_ref()).into_iter().flatten();
    let foreign = live.filter(|(name, _)| {
        ![annotation::LEDGER, annotation::MANAGED_BY, annotation::MANAGED_REMOTELY].contains(&name.as_str())
            && !wanted.annotations.contains_key(*name)
    });
    let listed: usize = wanted.labels.keys().chain(wanted.annotations.keys()).map(|name| 2 * name.len() + 4).sum();
    OWN + REMOTE_MARK * usize::from(snapshot.merge_target.is_remote())
        + listed
        + foreign.chain(&wanted.annotations).map(|(name, value)| name.len() + value.len()).sum::<usize>()
}
