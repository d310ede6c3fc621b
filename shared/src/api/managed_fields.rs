//! What the controller's field manager owns of a target, and how it gives that up.
//!
//! Every write makes its manager the owner of the fields that it changes, a release too. A server-side apply of another
//! value then fails with a conflict. Giving a claim up takes the webhook, or a second write of `managedFields` alone.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, ObjectMeta};
use serde_json::{Value, json};

use crate::api::{FIELD_MANAGER, annotation};

pub fn is_ours(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some(FIELD_MANAGER)
}

/// Whether a field manager owns this key of the data. A Secret's may have been applied as `stringData`.
pub fn owns_key(entry: &ManagedFieldsEntry, key: &str) -> bool {
    has_field(entry, "f:data", key) || has_field(entry, "f:stringData", key)
}

fn has_field(entry: &ManagedFieldsEntry, map: &str, key: &str) -> bool {
    entry.fields_v1.as_ref().is_some_and(|fields| !fields.0[map][format!("f:{key}")].is_null())
}

/// The `managedFields` in which the controller owns none of these keys. None if that is so already.
pub fn without_keys(meta: &ObjectMeta, keys: &[&str]) -> Option<Vec<ManagedFieldsEntry>> {
    let before = meta.managed_fields.as_ref()?;
    let mut after = before.clone();
    for fields in after.iter_mut().filter(|entry| is_ours(entry)).filter_map(|entry| entry.fields_v1.as_mut()) {
        for map in ["f:data", "f:binaryData"] {
            remove_keys(fields, map, keys);
        }
    }
    (after != *before).then_some(after)
}

/// Leaves `fields` as the API server would spell it, so that an apply which changes nothing makes no new version.
fn remove_keys(fields: &mut FieldsV1, map: &str, keys: &[&str]) {
    let Some(maps) = fields.0.as_object_mut() else { return };
    let Some(owned) = maps.get_mut(map).and_then(Value::as_object_mut).filter(|owned| !owned.is_empty()) else {
        return;
    };
    owned.retain(|field, _| field.strip_prefix("f:").is_none_or(|key| !keys.contains(&key)));
    if owned.is_empty() {
        maps.remove(map);
    } else if owned.keys().eq(["."]) {
        owned.clear();
    }
}

/// The `managedFields` for the controller's write from `old` to `new`, in which each of these keys has the manager
/// that it had before, and not ours. None if the controller owns none of them.
///
/// A key that several managers had goes to none, since each one's next apply would conflict with the others.
pub fn given_back(old: &ObjectMeta, new: &ObjectMeta, keys: &[&str]) -> Option<Vec<ManagedFieldsEntry>> {
    let mut entries = without_keys(new, keys)?;
    for key in keys {
        let others = old.managed_fields.iter().flatten().filter(|entry| !is_ours(entry));
        if let [former] = others.filter(|entry| has_field(entry, "f:data", key)).collect::<Vec<_>>()[..] {
            let is_same =
                |entry: &ManagedFieldsEntry| entry.manager == former.manager && entry.operation == former.operation;
            // The API server drops the entry of a manager that has lost its last field.
            let index = entries.iter().position(is_same).unwrap_or_else(|| {
                entries.push(ManagedFieldsEntry { fields_v1: None, ..former.clone() });
                entries.len() - 1
            });
            add_key(entries[index].fields_v1.get_or_insert_default(), key)?;
        }
    }
    // In the API server's own order, so that an apply which changes nothing does not sort them anew.
    entries.sort_by_key(|entry| (entry.operation.clone(), entry.time.clone(), entry.manager.clone()));
    Some(entries)
}

/// None if `fields` is not made of maps.
fn add_key(fields: &mut FieldsV1, key: &str) -> Option<()> {
    if fields.0.is_null() {
        fields.0 = json!({});
    }
    let owns_only_the_map = fields.0["f:data"] == json!({});
    let data = fields.0.as_object_mut()?.entry("f:data").or_insert_with(|| json!({})).as_object_mut()?;
    if owns_only_the_map {
        data.insert(".".into(), json!({}));
    }
    data.insert(format!("f:{key}"), json!({}));
    Some(())
}

/// The `managedFields` in which the controller owns nothing that anyone would apply. None if that is so already.
pub fn without_any(meta: &ObjectMeta) -> Option<Vec<ManagedFieldsEntry>> {
    let before = meta.managed_fields.as_ref()?;
    let mut after: Vec<_> = before.iter().filter(|entry| !is_ours(entry)).cloned().collect();
    if after.is_empty() {
        // With no entry left, the next apply would find every field owned by a manager named `before-first-apply`.
        let only_our_annotation =
            json!({"f:metadata": {"f:annotations": {format!("f:{}", annotation::MANAGED_BY): {}}}});
        after.push(ManagedFieldsEntry { fields_v1: Some(FieldsV1(only_our_annotation)), ..before.first()?.clone() });
    }
    (after != *before).then_some(after)
}
