//! Carries the merged entries over into another writer's update of a target, so that no version of it lacks them.
//!
//! The result is what the controller would write after that update. It is made from the two objects and the settings
//! alone: the old value has the entries, and its ledger says whose they are. No source is read, and no check runs.

mod key;

use std::sync::Arc;

use self::key::KeyUpdate;
use crate::{
    api::{ForeignEntries, MergeTarget, MergeTargetSpec, Object, SALT_KEY, annotation},
    ledger::{self, Ledger, Seal},
    select::Catalog,
};

/// The field managers of Helm, Flux and Argo CD. They write what a manifest says, never what they have read from the
/// target, and mostly with nobody watching.
const DEPLOYERS: [&str; 4] = ["helm", "kustomize-controller", "helm-controller", "argocd-controller"];

/// What to store in the place of another writer's update.
pub struct Carried {
    pub object: Object,
    /// For the writer: where the stored value will differ from theirs, other than by the merged entries.
    pub warnings: Vec<String>,
}

/// None if this field manager's update from `old` to `new` is to be left alone.
pub fn carry_over(merge_target: &MergeTarget, old: &Object, new: &Object, manager: &str) -> Option<Carried> {
    if !is_merging_into(merge_target, old) {
        return None;
    }
    let is_deployer = DEPLOYERS.contains(&manager);
    let carried = with_merged_entries(merge_target, old, new, is_deployer)?;
    if !merge_target.spec.suspend || is_deployer || has_same_values(&carried.object, new) {
        return Some(carried);
    }
    let name = merge_target.name();
    let warning = format!(
        "MergeTarget {name} is suspended, so the merged entries that this removes return only when it is resumed"
    );
    Some(Carried { object: new.clone(), warnings: vec![warning] })
}

/// Whether the update, with its ledger, is not for the webhook to change.
fn is_left_alone(old: &Object, old_ledger: &Ledger, new: &Object, own_ledger: &Ledger) -> bool {
    let is_adoption = has_same_values(old, new) && own_ledger.records().any(|(_, record)| record.is_handed_over);
    // With another salt, the digests of the two ledgers cannot be compared.
    is_adoption || own_ledger.salt != old_ledger.salt
}

fn with_merged_entries(merge_target: &MergeTarget, old: &Object, new: &Object, is_deployer: bool) -> Option<Carried> {
    let old_ledger = ledger_of(old)?;
    // An earlier copy of the target has entries that were revoked since, and only its own ledger tells which.
    let has_same_ledger = new.annotation(annotation::LEDGER) == old.annotation(annotation::LEDGER);
    let own_ledger = if has_same_ledger { None } else { ledger_of(new) };
    if own_ledger.as_ref().is_some_and(|own| is_left_alone(old, &old_ledger, new, own)) {
        return None;
    }

    let unchecked = MergeTargetSpec { target_kind: old.kind, ..MergeTargetSpec::default() };
    let snapshot = Catalog::default().snapshot(&Arc::new(MergeTarget::new("", unchecked)));
    let mut next = new.clone();
    let mut next_ledger = old_ledger.clone();
    let mut warnings = Vec::new();
    for (name, record) in &old_ledger.keys {
        let (Some((_, settings)), Some(old_value)) = (merge_target.settings(name), old.data.get(name)) else {
            continue;
        };
        let mut warn = |remark: &str| warnings.push(format!("MergeTarget {}: {name}: {remark}", merge_target.name()));
        let new_value = next.data.entry(name.clone()).or_insert_with(|| old_value.clone());
        let Some(record) = record else { continue };
        if !new.data.contains_key(name) && !record.created {
            warn("the key is merged, so it keeps its whole value; to remove your part of it, write an empty value");
        }
        if new_value == old_value || !record.keeps_foreign || settings.foreign_entries() != ForeignEntries::Keep {
            continue;
        }
        let own_record = own_ledger.as_ref().and_then(|own| own.keys.get(name)?.as_ref());
        let update = KeyUpdate {
            snapshot: &snapshot,
            target: &old.id(),
            name,
            settings,
            salt: old_ledger.salt,
            old: old_value,
            old_record: record,
            new: new_value,
            new_record: own_record.filter(|own| own.keeps_foreign).unwrap_or(record),
            // A manifest may still have the entries that were adopted from it.
            is_all_the_writers: is_deployer && own_record.is_none() && !record.has_adopted,
        };
        match update.carry_over() {
            Ok(carried) => {
                *new_value = carried.value;
                next_ledger.keys.insert(name.clone(), Some(carried.record));
                carried.remarks.iter().for_each(|remark| warn(remark));
            }
            Err(remark) => warn(remark),
        }
    }

    carry_metadata(old, &old_ledger, &mut next);
    // As in a plan, a change of the remembered order alone is worth no write.
    let is_rendered = !has_same_values(&next, old) && !has_same_values(&next, new);
    if is_rendered || !next_ledger.has_same_owners(&old_ledger) {
        let text = ledger::encode(&next_ledger, Seal::of(&next).as_ref());
        next.metadata.annotations.get_or_insert_default().insert(annotation::LEDGER.into(), text);
    }
    Some(Carried { object: next, warnings })
}

/// The keys of a target whose merged entries [`carry_over`] adds to another writer's value.
pub fn carried_keys(target: &Object) -> Vec<String> {
    let ledger = ledger_of(target).unwrap_or_default();
    let keeping = ledger.records().filter(|(key, record)| record.keeps_foreign && target.data.contains_key(*key));
    keeping.map(|(key, _)| key.clone()).collect()
}

fn is_merging_into(merge_target: &MergeTarget, target: &Object) -> bool {
    // While `spec.target` is not valid, the controller releases nothing.
    let named =
        if merge_target.target().is_ok() { merge_target.local_target() } else { merge_target.local_status_target() };
    merge_target.metadata.deletion_timestamp.is_none()
        && named == Some(target.id())
        && target.annotation(annotation::MANAGED_BY) == Some(&merge_target.name().to_string())
        && target.annotation(annotation::MANAGED_REMOTELY).is_none()
}

fn ledger_of(object: &Object) -> Option<Ledger> {
    ledger::decode(object.annotation(annotation::LEDGER)?, Seal::of(object).as_ref()).ok()?
}

fn has_same_values(a: &Object, b: &Object) -> bool {
    a.data.iter().filter(|(key, _)| *key != SALT_KEY).eq(b.data.iter().filter(|(key, _)| *key != SALT_KEY))
}

/// Gives `next` our annotations, a Secret's salt, and what `targetMetadata` has set.
fn carry_metadata(old: &Object, ledger: &Ledger, next: &mut Object) {
    if let Some(seal) = Seal::of(old) {
        next.data.insert(SALT_KEY.into(), seal.salt);
    }
    for (name, value) in old.metadata.annotations.iter().flatten() {
        if name == annotation::LEDGER || name == annotation::MANAGED_BY || ledger.annotations.contains(name) {
            next.metadata.annotations.get_or_insert_default().insert(name.clone(), value.clone());
        }
    }
    for (name, value) in old.metadata.labels.iter().flatten().filter(|(name, _)| ledger.labels.contains(name)) {
        next.metadata.labels.get_or_insert_default().insert(name.clone(), value.clone());
    }
}
