//! The contracts in one namespace. They let a team draft and check a fragment with no right outside that namespace.

use std::{collections::BTreeSet, sync::Arc};

use cmmc_shared::{
    api::{KeySettings, Kind, MergeTarget, Name, Object, Quota, annotation, label, name},
    contract::{self, Contract, Route},
    report::Note,
};

use super::{Checker, Inputs, reconcile_all, resources::decode_object};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::Result,
};

pub struct Contracts {
    pub namespace: String,
    /// By MergeTarget.
    pub items: Vec<(Name, Contract)>,
    pub warnings: Vec<String>,
}

/// One key that the namespace can feed.
#[derive(Clone, Copy)]
pub struct FeedableKey<'a> {
    pub merge_target: &'a Name,
    pub route: &'a Route,
    contract: &'a Contract,
    namespace: &'a str,
}

impl FeedableKey<'_> {
    /// The key of the target that this key of an object of this name goes to.
    pub fn target_key(&self, object: &str, key: &str) -> String {
        self.route.stand_in(self.merge_target).target_key(&Name::new(self.namespace, object), key)
    }

    /// Whether the MergeSource takes this key of an object of this name, and the MergeTarget has a place for it.
    pub fn takes(&self, object: &str, key: &str) -> bool {
        let target_key = self.target_key(object, key);
        name::matches(&self.route.key, key)
            && name::is_valid_key(key)
            && name::is_valid_key(&target_key)
            && self.contract.settings(&target_key).is_some()
    }

    /// The keys and patterns of the MergeTarget's `spec.data` that the contract has.
    pub fn target_keys(&self) -> impl Iterator<Item = &str> {
        self.contract.data.keys().map(String::as_str)
    }

    /// `target_key` may be a pattern. The settings are then those of the first key that overlaps it.
    pub fn settings(&self, target_key: &str) -> KeySettings {
        let overlapping = || self.contract.data.iter().find(|(item, _)| name::overlap(item, target_key));
        self.contract.settings(target_key).or_else(|| Some(overlapping()?.1)).cloned().unwrap_or_default()
    }
}

impl Contracts {
    pub async fn load(cluster: &Cluster, namespace: &str) -> Result<Self, Failure> {
        let query = Query { namespace: Some(namespace), labels: Some(label::CONTRACT), ..Query::default() };
        let listed = cluster.list(Resource::Objects(Kind::ConfigMap), query).await?;
        let objects = listed.into_iter().map(|item| decode_object(Kind::ConfigMap, item)).collect::<Result<Vec<_>>>();
        Ok(Self::among(&objects.map_err(Failure::Other)?, namespace))
    }

    pub fn among(objects: &[Object], namespace: &str) -> Self {
        let mut contracts = Self { namespace: namespace.into(), items: Vec::new(), warnings: Vec::new() };
        for object in objects.iter().filter(|object| *object.id().name.namespace == *namespace) {
            let Some(merge_target) = contract::subject(object) else { continue };
            match Contract::from_object(object) {
                Ok(contract) => contracts.items.push((merge_target, contract)),
                Err(cause) => contracts.warnings.push(format!(
                    "the contract of {merge_target} cannot be read, perhaps because this plugin is too old: {cause}"
                )),
            }
        }
        contracts
    }

    pub fn keys(&self) -> impl Iterator<Item = FeedableKey<'_>> {
        self.items.iter().flat_map(move |(merge_target, contract)| {
            contract.routes.iter().map(move |route| FeedableKey {
                merge_target,
                route,
                contract,
                namespace: &self.namespace,
            })
        })
    }

    pub fn names(&self) -> Vec<Name> {
        self.items.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The namespace's objects that may have entries in a target.
    pub async fn live_objects(&self, cluster: &Cluster) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for kind in self.keys().map(|key| key.route.kind).collect::<BTreeSet<_>>() {
            let query = Query { namespace: Some(&self.namespace), ..Query::default() };
            for item in cluster.list_if_allowed(Resource::Objects(kind), query).await?.into_iter().flatten() {
                let object = decode_object(kind, item)?;
                let note = Note::parse(object.annotation(annotation::STATUS).unwrap_or_default());
                let is_rejected = !note.0.is_empty() && note.0.iter().all(|place| place.state.is_rejected());
                if !is_rejected && object.annotation(annotation::MANAGED_BY).is_none() {
                    objects.push(object);
                }
            }
        }
        Ok(objects)
    }

    /// Inputs in which this namespace is alone. Its `live` objects are merged already, so that its quota counts them.
    pub fn inputs(&self, live: Vec<Object>) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for (name, contract) in &self.items {
            let mut merge_target = contract.stand_in(name);
            // The first merge has no quota and no validator: what is in the target stays, even if they are stricter now.
            merge_target.spec.per_namespace = Quota::default();
            merge_target.spec.validator = None;
            if let Ok(target) = merge_target.target() {
                inputs.remove(&target);
            }
            for source in contract.routes.iter().map(|route| route.stand_in(name)) {
                inputs.catalog.set_merge_source(&source.name(), Some(source.into()));
            }
            inputs.catalog.set_merge_target(name, Some(Arc::new(merge_target)));
            inputs
                .catalog
                .namespaces
                .insert(self.namespace.as_str().into(), contract.namespace_labels.iter().collect());
        }
        for object in live {
            inputs.insert(object);
        }
        reconcile_all(&mut inputs, &self.names(), &Checker::default())?;
        for (name, contract) in &self.items {
            if let Some(merge_target) = inputs.catalog.merge_targets.get_mut(name) {
                *merge_target =
                    Arc::new(MergeTarget { status: merge_target.status.clone(), ..contract.stand_in(name) });
            }
        }
        Ok(inputs)
    }
}
