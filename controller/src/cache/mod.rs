//! What the controller knows about the cluster.
//!
//! One watch for each kind feeds a [`Catalog`], which has the resources and only the heads of objects. Bodies are
//! fetched when a plan needs them. The answers to our own writes go in too, so that we never act on an older view.

mod bodies;
mod catch_up;
mod gather;
mod read;
mod streams;
mod triggers;
mod watch;

use std::{collections::HashMap, sync::Arc};

use cmmc_shared::{
    api::{LabelSet, MergeSource, MergeTarget, Name, Object, ObjectRef},
    fragment::FragmentCache,
    select::{Catalog, Head, OwnAnnotations, Policy},
};
pub use gather::{plan, plan_cost};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::Deserialize;
pub use streams::Stream;
use tokio::sync::Notify;
pub use triggers::{News, Queues};
pub use watch::watch;

use crate::{client::Resource, key_service::KeyService};

pub struct Cache {
    state: Mutex<State>,
    /// Notified whenever a stream moves.
    progress: Notify,
    pub queues: Queues,
    key_service: Option<KeyService>,
}

struct State {
    catalog: Catalog,
    bodies: bodies::Bodies,
    sources: FragmentCache,
    streams: streams::Streams,
    /// For each annotation on its way: the version that it is written on, and the marks that it leaves.
    expected: HashMap<ObjectRef, (Box<str>, OwnAnnotations)>,
}

/// Any object as it comes from the API server. With only its metadata asked for, the body is empty.
#[derive(Clone, Deserialize)]
pub struct Stored {
    pub metadata: ObjectMeta,
    #[serde(flatten)]
    body: serde_json::Value,
}

/// Versions of one resource are ordered as numbers.
fn ordinal(version: &str) -> u128 {
    version.parse().unwrap_or_default()
}

fn version(meta: &ObjectMeta) -> u128 {
    ordinal(meta.resource_version.as_deref().unwrap_or_default())
}

impl Cache {
    pub fn new(policy: Policy, key_service: Option<KeyService>) -> Self {
        Self { key_service, state: Mutex::new(State::new(policy)), progress: Notify::new(), queues: Queues::default() }
    }

    pub fn catalog(&self) -> MappedMutexGuard<'_, Catalog> {
        MutexGuard::map(self.state.lock(), |state| &mut state.catalog)
    }

    /// Takes in one version of an object, unless a newer one is known.
    pub fn put(&self, resource: Resource, stored: Stored) {
        let (mut state, name) = (self.state.lock(), Name::of(&stored.metadata));
        let known = match resource {
            Resource::MergeTargets => state.catalog.merge_targets.contains_key(&name),
            Resource::MergeSources => state.catalog.merge_sources.contains_key(&name),
            _ => false,
        };
        if known || !state.is_overtaken(resource, &stored.metadata) {
            state.change(resource, stored, true, &self.queues);
        }
    }

    /// Takes in that an object is gone, unless a newer one is known.
    pub fn remove(&self, resource: Resource, last: &ObjectMeta) {
        let stored = Stored { metadata: last.clone(), body: serde_json::Value::Null };
        self.state.lock().change(resource, stored, false, &self.queues);
    }

    /// Takes in the answer to a write of a target.
    pub fn put_target(&self, account: Option<&Name>, object: Object) {
        let mut state = self.state.lock();
        if !state.is_overtaken(Resource::Objects(object.kind), &object.metadata) {
            state.change_object(
                &object.id(),
                Some(&Head::of(&object.metadata)),
                version(&object.metadata),
                &self.queues,
            );
        }
        state.bodies.put_whole(account, Arc::new(object));
    }

    /// Makes the next plan read the object again.
    pub fn distrust(&self, id: &ObjectRef) {
        self.state.lock().bodies.remove(id);
    }

    /// Says that the version of `id` after `version` is about to be ours, and will differ only in having these marks.
    /// That version then costs no read and no plan.
    pub fn expect_marks(&self, id: &ObjectRef, version: Box<str>, own_annotations: OwnAnnotations) {
        self.state.lock().expected.insert(id.clone(), (version, own_annotations));
    }

    /// Says that the expected write may not have happened, so that a version which looked like it was another's.
    pub fn withdraw_marks(&self, id: &ObjectRef) {
        let mut state = self.state.lock();
        if state.expected.remove(id).is_none() {
            state.bodies.remove(id);
            state.sources.remove(id);
            self.queues.object_changed(&state.catalog, id, None);
        }
    }

    /// Queues everything, and forgets the bodies that nothing has used since the last time.
    pub fn resync(&self) {
        let State { catalog, bodies, sources, .. } = &mut *self.state.lock();
        bodies.sweep();
        catalog.reindex();
        sources.sweep(catalog, true);
        self.queues.add_all(catalog);
    }
}

impl State {
    fn new(policy: Policy) -> Self {
        Self {
            streams: streams::Streams::new(&policy),
            catalog: Catalog { policy, ..Catalog::default() },
            bodies: bodies::Bodies::default(),
            sources: FragmentCache::default(),
            expected: HashMap::new(),
        }
    }

    /// Whether the watch has passed this version, so that taking it in could bring back an object that was deleted since.
    fn is_overtaken(&self, resource: Resource, meta: &ObjectMeta) -> bool {
        self.streams.cursor(resource, &Name::of(meta).namespace) >= Some(version(meta))
    }

    /// `exists` is false if this is the object's last version.
    fn change(&mut self, resource: Resource, Stored { mut metadata, body }: Stored, exists: bool, queues: &Queues) {
        let (name, seen) = (Name::of(&metadata), version(&metadata));
        // One version can be read in two ways, when the CRDs are replaced in between.
        let is_news = |known: Option<&ObjectMeta>| known.is_none_or(|known| version(known) <= seen);
        let catalog = &mut self.catalog;
        match resource {
            Resource::Objects(kind) => {
                self.change_object(
                    &ObjectRef { kind, name },
                    exists.then(|| Head::of(&metadata)).as_ref(),
                    seen,
                    queues,
                );
            }
            Resource::MergeTargets if is_news(catalog.merge_targets.get(&name).map(|known| &known.metadata)) => {
                slim(&mut metadata);
                let new = exists.then(|| Arc::new(MergeTarget::decode(metadata, &body)));
                let old = catalog.set_merge_target(&name, new.clone());
                if old != new {
                    queues.merge_target_changed(catalog, &name, old.as_deref(), new.as_deref());
                }
            }
            Resource::MergeSources if is_news(catalog.merge_sources.get(&name).map(|known| &known.metadata)) => {
                slim(&mut metadata);
                let new = exists.then(|| Arc::new(MergeSource::decode(metadata, &body)));
                let old = catalog.set_merge_source(&name, new.clone());
                if old != new {
                    queues.merge_source_changed(catalog, &name, old.as_deref(), new.as_deref());
                }
            }
            Resource::Namespaces => {
                let labels = exists.then(|| metadata.labels.iter().flatten().collect::<LabelSet>());
                let old = match labels.clone() {
                    Some(labels) => catalog.namespaces.insert(name.name.clone(), labels),
                    None => catalog.namespaces.remove(&name.name),
                };
                if old != labels {
                    queues.namespace_changed(catalog, &name.name, old.as_ref());
                }
            }
            _ => {}
        }
    }

    fn change_object(&mut self, id: &ObjectRef, new: Option<&Head>, seen: u128, queues: &Queues) {
        let known = self.catalog.objects.get(id).map(|head| ordinal(&head.version));
        if known.is_some_and(|known| known > seen || (known == seen && new.is_some())) {
            return;
        }
        let old = self.catalog.set_object(id, new.cloned());
        if let (Some(old), Some(new), Some((version, own_annotations))) = (&old, new, self.expected.remove(id))
            && old.version == version
            && *new.own_annotations() == own_annotations
            && new.labels == old.labels
        {
            self.sources.renumber(id, &version, &new.version);
            return self.bodies.renumber(id, &version, &new.version);
        }
        self.sources.remove(id);
        self.bodies.remove_older(id, if new.is_some() { seen } else { u128::MAX });
        queues.object_changed(&self.catalog, id, old.as_ref());
    }
}

/// Drops the large parts of a resource's metadata, which nothing reads.
fn slim(metadata: &mut ObjectMeta) {
    (metadata.managed_fields, metadata.annotations, metadata.labels) = (None, None, None);
}
