//! What `kubectl cmmc` does, on the cluster as it is at this very moment.

use std::sync::Arc;

use anyhow::Result;
use cmmc_shared::{
    api::{MergeSource, MergeTarget, Name, Object, annotation},
    select::{Body, Catalog, Head, Snapshot},
    tools::adopt::{AdoptRequest, adopt},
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
    let Some(ledger) = adoption.ok().and_then(|adoption| adoption.ledger) else { return Ok(false) };
    note("user", "runs adopt --all");
    stage.apply(&stage.target_key(), json!({"metadata": {"annotations": {annotation::LEDGER: ledger}}}))?;
    stage.network.note_loss(Loss::Adoption);
    Ok(true)
}

fn snapshot(stage: &Stage) -> Result<Snapshot> {
    let mut catalog = Catalog::default();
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
