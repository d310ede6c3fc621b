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

/// The field managers of Flux and Argo CD. They apply their manifests unasked, so a suspension that left them alone
/// would remove every team's entries at the next sync.
const UNATTENDED: [&str; 3] = ["kustomize-controller", "helm-controller", "argocd-controller"];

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
    let carried = with_merged_entries(merge_target, old, new)?;
    if !merge_target.spec.suspend || UNATTENDED.contains(&manager) {
        return Some(carried);
    }
    let name = merge_target.name();
    let warning = format!(
        "MergeTarget {name} is suspended, so the merged entries that this removes return only when it is resumed"
    );
    (!has_same_values(&carried.object, new)).then(|| Carried { object: new.clone(), warnings: vec![warning] })
}

fn with_merged_entries(merge_target: &MergeTarget, old: &Object, new: &Object) -> Option<Carried> {
    let old_ledger = ledger_of(old)?;
    let new_text = new.annotation(annotation::LEDGER);
    let brings_a_ledger = new_text.is_some() && new_text != old.annotation(annotation::LEDGER);
    if brings_a_ledger && has_same_values(old, new) {
        // This is `adopt`.
        return None;
    }
    // An earlier copy of the target has entries that were revoked since, and only its own ledger tells which.
    let own_ledger = if brings_a_ledger { ledger_of(new) } else { None };
    if own_ledger.as_ref().is_some_and(|own| own.salt != old_ledger.salt) {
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
        let new_value = next.data.entry(name.clone()).or_insert_with(|| old_value.clone());
        let Some(record) = record else { continue };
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
        };
        let remarks = match update.carry_over() {
            Ok(carried) => {
                *new_value = carried.value;
                next_ledger.keys.insert(name.clone(), Some(carried.record));
                carried.remarks
            }
            Err(remark) => vec![remark.to_owned()],
        };
        warnings.extend(remarks.iter().map(|remark| format!("MergeTarget {}: {name}: {remark}", merge_target.name())));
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
    merge_target.metadata.deletion_timestamp.is_none()
        && merge_target.local_target() == Some(target.id())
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
