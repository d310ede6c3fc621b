//! Changes an update of a target, so that cmmc and a tool such as Helm can both keep writing it.
//!
//! Another writer's update gets the merged entries. The controller's own gives its keys back to their field managers.

use std::sync::Arc;

use cmmc_shared::{
    api::{FIELD_MANAGER, MergeTarget, Name, Object, annotation, managed_fields},
    plan::{Carried, carried_keys, carry_over},
};
use serde::Deserialize as _;
use serde_json::{Value, json};

use super::request::AdmissionRequest;
use crate::{
    fetch::cache::{self, Cache},
    planner::Planner,
};

/// The parts of an object that [`carry_over`] may change.
const CARRIED: [&str; 4] = ["/data", "/binaryData", "/metadata/labels", "/metadata/annotations"];

#[derive(Default)]
pub struct Mutation {
    /// The operations of a JSON patch.
    pub patch: Vec<Value>,
    pub warnings: Vec<String>,
}

/// None leaves the update alone.
pub async fn mutate(cache: &Cache, planner: Planner, request: &AdmissionRequest) -> Option<Mutation> {
    let old = Object::deserialize(&request.old_object).ok()?;
    let new = Object::deserialize(&request.object).ok()?;
    if request.field_manager() == Some(FIELD_MANAGER) {
        let keys = carried_keys(&new);
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        let fields = managed_fields::given_back(&old.metadata, &new.metadata, &keys)?;
        return Some(Mutation { patch: vec![set("/metadata/managedFields", &json!(fields))], warnings: Vec::new() });
    }

    let merge_target = merge_target_of(cache, &old).await?;
    let manager = request.field_manager().unwrap_or_default().to_owned();
    let memory = cache::parse_cost(old.size() + new.size());
    let Carried { object, warnings } =
        planner.run(memory, move || carry_over(&merge_target, &old, &new, &manager)).await?;
    let next = json!(object);
    let mut patch = Vec::new();
    for path in CARRIED {
        if let Some(value) = next.pointer(path)
            && request.object.pointer(path) != Some(value)
        {
            patch.push(set(path, value));
        }
    }
    Some(Mutation { patch, warnings })
}

/// The MergeTarget that a target names, with only what its caller may learn.
async fn merge_target_of(cache: &Cache, target: &Object) -> Option<Arc<MergeTarget>> {
    let name = Name::parse(target.annotation(annotation::MANAGED_BY)?, "").ok()?;
    if !cache.catalog().merge_targets.contains_key(&name) {
        // This replica may just have started.
        cache.until_complete().await;
    }
    let catalog = cache.catalog();
    let mut merge_target = catalog.merge_targets.get(&name)?.clone();
    // Anyone who reaches the port can make a target up, and so could try guesses at `init` and `footer`.
    let uid = catalog.objects.get(&target.id()).and_then(|head| head.own_annotations().target_uid.as_ref());
    if uid.is_none() || uid != target.metadata.uid.as_ref() {
        for settings in Arc::make_mut(&mut merge_target).spec.data.values_mut() {
            settings.init.clear();
            settings.footer.clear();
        }
    }
    Some(merge_target)
}

/// `add` also replaces.
fn set(path: &str, value: &Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}
