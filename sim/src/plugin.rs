//! What `kubectl cmmc` does, on the cluster as it is at this very moment.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use cmmc_shared::{
    api::{MergeSource, MergeTarget, Name, Object, SALT_KEY, Value, annotation},
    select::{Body, Catalog, Head, Snapshot},
    tools::adopt::{AdoptRequest, Adoption, adopt},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::{
    api::Kind,
    journal::note,
    network::Loss,
    setting::{HOME, MERGE_TARGET},
    stage::Stage,
};

/// Returns whether anything was handed over.
pub fn adopt_all(stage: &Stage) -> Result<bool> {
    let adoption = adopt(&snapshot(stage)?, &AdoptRequest { all: true, ..AdoptRequest::default() });
    let Ok(Adoption { ledger: Some(ledger), salt, .. }) = adoption else { return Ok(false) };
    note("user", "runs adopt --all");
    let mut patch = json!({"metadata": {"annotations": {annotation::LEDGER: ledger}}});
    if let Some(salt) = salt.as_ref().and_then(Value::text) {
        patch["data"] = json!({SALT_KEY: BASE64_STANDARD.encode(salt)});
    }
    stage.apply(&stage.target_key(), patch)?;
    stage.network.note_loss(Loss::Adoption);
    Ok(true)
}

fn snapshot(stage: &Stage) -> Result<Snapshot> {
    let mut catalog = Catalog::default();
    catalog.policy.set_seed([1; 32]);
    let mut objects = Vec::new();
    for (key, stored) in stage.server.all() {
        let name = Name::new(&key.namespace, &key.name);
        let meta: ObjectMeta = serde_json::from_value(stored.value["metadata"].clone())?;
        match key.kind {
            Kind::MERGE_TARGET => {
                catalog.merge_targets.insert(name, MergeTarget::decode(meta, &stored.value).into());
            }
            Kind::MERGE_SOURCE => {
                catalog.merge_sources.insert(name, MergeSource::decode(meta, &stored.value).into());
            }
            Kind::NAMESPACE => {
                catalog.namespaces.insert(name.name, meta.labels.iter().flatten().collect());
            }
            Kind::CONFIG_MAP | Kind::SECRET => {
                objects.push(Arc::new(serde_json::from_value::<Object>(stored.value.clone())?));
            }
            _ => {}
        }
    }
    catalog.objects.extend(objects.iter().map(|object| (object.id(), Head::of(&object.metadata))));
    let mut snapshot = catalog.snapshot(&catalog.merge_targets[&Name::new(HOME, MERGE_TARGET)]);
    snapshot.live = stage.view().target()?.map_or(Body::Missing, |target| Body::Read(Arc::new(target)));
    snapshot.fill(|id: &_| objects.iter().find(|object| object.id() == *id).cloned().map_or(Body::Missing, Body::Read));
    Ok(snapshot)
}
