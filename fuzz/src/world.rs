//! A cluster in memory, with MergeTarget `home/t` and MergeSource `home/s`.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{Kind, MergeSource, MergeTarget, Name, Object, ObjectRef, annotation},
    plan::{Plan, plan},
    select::{Body, Catalog, Head, Snapshot},
    tools::blame::blame,
};
use serde_json::{Value, json};

pub const HOME: &str = "home";

#[derive(Clone, Default)]
pub struct World {
    pub catalog: Catalog,
    objects: BTreeMap<ObjectRef, Arc<Object>>,
}

/// An object with this data. Outside [`HOME`] it has the label `into: t`.
pub fn object(kind: Kind, namespace: &str, name: &str, data: &[(&str, &str)]) -> Object {
    let mut object = Object::new(&ObjectRef { kind, name: Name::new(namespace, name) });
    object.metadata.labels = (namespace != HOME).then(|| [("into".into(), "t".into())].into());
    object.data = data.iter().map(|&(key, text)| (key.into(), text.into())).collect();
    object
}

/// The spec of a MergeSource that sends each key of the labelled objects to the key of the same name.
pub fn every_key() -> Value {
    json!({"selector": {"into": "t"}, "source": {"data": "*"}, "target": {"name": "t", "data": "{key}"}})
}

impl World {
    /// The arguments are the specs of the two resources.
    pub fn new(merge_target: &Value, merge_source: &Value) -> Self {
        let metadata =
            |name| serde_json::from_value(json!({"namespace": HOME, "name": name, "generation": 1})).unwrap();
        let stored = json!({"spec": merge_target, "status": {"observedGeneration": -1}});
        let target = MergeTarget::decode(metadata("t"), &stored);
        let source = MergeSource::decode(metadata("s"), &json!({"spec": merge_source}));
        let mut world = Self::default();
        world.catalog.merge_targets.insert(target.name(), target.into());
        world.catalog.merge_sources.insert(source.name(), source.into());
        world
    }

    pub fn put(&mut self, object: Object) {
        let id = object.id();
        self.catalog.namespaces.entry(id.name.namespace.clone()).or_default();
        self.catalog.objects.insert(id.clone(), Head::of(&object.metadata));
        self.objects.insert(id, object.into());
    }

    /// Replaces the ledger of the live target.
    pub fn set_ledger(&mut self, text: &str) {
        let mut live = self.snapshot().live.object().unwrap().clone();
        live.metadata.annotations.get_or_insert_default().insert(annotation::LEDGER.into(), text.into());
        self.put(live);
    }

    /// Marks the MergeTarget as deleted, so that the next plan releases the target.
    pub fn delete_merge_target(&mut self) {
        let merge_target = Arc::make_mut(self.catalog.merge_targets.values_mut().next().unwrap());
        merge_target.metadata.deletion_timestamp = serde_json::from_value(json!("2030-01-01T00:00:00Z")).unwrap();
    }

    pub fn snapshot(&self) -> Snapshot {
        let read = |id: &ObjectRef| self.objects.get(id).cloned().map_or(Body::Missing, Body::Read);
        let mut snapshot = self.catalog.snapshot(&self.catalog.merge_targets[&Name::new(HOME, "t")]);
        snapshot.live = snapshot.target.as_ref().map_or(Body::Unread, read);
        snapshot.fill(read);
        snapshot
    }

    /// Blames the live target, plans, and stores the next target unless something forbids that.
    pub fn reconcile(&mut self) -> Plan {
        let snapshot = self.snapshot();
        drop(blame(&snapshot, None, &[]));
        let plan = plan(&snapshot);
        drop(plan.problems());
        if let (Some(next), None) = (&plan.next, &plan.block) {
            self.put(next.clone());
        }
        plan
    }
}
