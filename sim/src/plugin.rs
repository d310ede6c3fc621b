//! What `kubectl cmmc` does, on the cluster as it is at this very moment.

use std::sync::Arc;

use anyhow::Result;
use cmmc_shared::{
    api::{MergeSource, MergeTarget, Name, Object, annotation},
    select::{Body, Catalog, Head, Snapshot},
    tools::adopt::{AdoptRequest, adopt},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use crate::{
    api::Kind,
    journal::note,
    setting::{HOME, MERGE_TARGET},
    stage::Stage,
};

impl Stage {
    fn snapshot(&self) -> Result<Snapshot> {
        let (mut catalog, mut objects) = (Catalog::default(), Vec::new());
        for (key, stored) in self.server.all() {
            let (name, body): (_, &Value) = (Name::new(&key.namespace, &key.name), &stored.value);
            let meta: ObjectMeta = serde_json::from_value(body["metadata"].clone())?;
            match key.kind {
                Kind::MERGE_TARGET => drop(catalog.merge_targets.insert(name, MergeTarget::decode(meta, body).into())),
                Kind::MERGE_SOURCE => drop(catalog.merge_sources.insert(name, MergeSource::decode(meta, body).into())),
                Kind::NAMESPACE => drop(catalog.namespaces.insert(name.name, meta.labels.iter().flatten().collect())),
                Kind::CONFIG_MAP | Kind::SECRET => {
                    objects.push(Arc::new(serde_json::from_value::<Object>(body.clone())?));
                }
                _ => {}
            }
        }
        catalog.objects.extend(objects.iter().map(|object| (object.id(), Head::of(&object.metadata))));
        let read = |id: &_| objects.iter().find(|it| it.id() == *id).cloned().map_or(Body::Missing, Body::Read);
        let mut snapshot = catalog.snapshot(&catalog.merge_targets[&Name::new(HOME, MERGE_TARGET)]);
        snapshot.live = match &snapshot.target {
            Ok(id) => match self.targets.get(&self.setting.target(&id.name.name)) {
                Some(stored) => Body::Read(Arc::new(serde_json::from_value(stored.value.clone())?)),
                None => Body::Missing,
            },
            Err(_) => Body::Unread,
        };
        snapshot.fill(read);
        Ok(snapshot)
    }

    /// Returns whether anything was handed over.
    pub fn adopt_all(&self) -> Result<bool> {
        let adoption = adopt(&self.snapshot()?, &AdoptRequest { all: true, ..AdoptRequest::default() });
        let Some(ledger) = adoption.ok().and_then(|it| it.ledger) else { return Ok(false) };
        note("user", "runs adopt --all");
        let fields = json!({"metadata": {"annotations": {annotation::LEDGER: ledger}}});
        self.apply(&self.setting.target(&self.world.target), fields).map(|()| true)
    }
}
