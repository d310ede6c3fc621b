//! What the controller's field manager owns of a target, and how it gives that up.
//!
//! Every write makes its manager the owner of the fields that it changes, a release too. A server-side apply of another
//! value then fails with a conflict. So giving a claim up takes a second write, which changes only `managedFields`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, ObjectMeta};
use serde_json::json;

use crate::api::{FIELD_MANAGER, annotation};

fn is_ours(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some(FIELD_MANAGER)
}

/// The `managedFields` in which the controller owns none of these keys. None if that is so already.
pub fn without_keys(meta: &ObjectMeta, keys: &[&str]) -> Option<Vec<ManagedFieldsEntry>> {
    let before = meta.managed_fields.as_ref()?;
    let mut after = before.clone();
    for fields in after.iter_mut().filter(|entry| is_ours(entry)).filter_map(|entry| entry.fields_v1.as_mut()) {
        for map in ["f:data", "f:binaryData"] {
            if let Some(owned) = fields.0.get_mut(map).and_then(serde_json::Value::as_object_mut) {
                owned.retain(|field, _| field.strip_prefix("f:").is_none_or(|key| !keys.contains(&key)));
            }
        }
    }
    (after != *before).then_some(after)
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
