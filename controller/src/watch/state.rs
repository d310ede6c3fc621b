//! The catalog, with all that must change under the same lock: how far the watches have come, and what has been read.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use cmmc_shared::{
    api::{LabelSet, MergeSource, MergeTarget, Name, ObjectRef},
    fragment::FragmentCache,
    select::{Catalog, Head, OwnAnnotations, Policy},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use super::{Stream, bodies::Bodies, parse_version, queues::Queues, streams::Streams, version_of};
use crate::client::{Error, Resource, Result};

pub struct State {
    pub catalog: Catalog,
    pub streams: Streams,
    pub bodies: Bodies,
    pub fragments: FragmentCache,
    /// For each write of our annotations that is under way: the version that it replaces, and what it sets.
    pub(super) annotating: HashMap<ObjectRef, (Box<str>, OwnAnnotations)>,
}

impl State {
    pub(super) fn new(policy: Policy) -> Self {
        Self {
            streams: Streams::new(&policy),
            catalog: Catalog { policy, ..Catalog::default() },
            bodies: Bodies::default(),
            fragments: FragmentCache::default(),
            annotating: HashMap::new(),
        }
    }

    /// The first stream that is still waited for. Nothing waits for a namespace that is down.
    pub(super) fn awaited(&self) -> Option<&Stream> {
        let behind =
            self.streams.all.iter().filter(|(_, progress)| progress.cursor.is_none() || progress.is_unconfirmed);
        behind.map(|(stream, _)| stream).find(|stream| !self.catalog.unlisted.contains_key(&stream.namespace))
    }

    /// Fails unless the catalog is complete, apart from single namespaces that are down.
    pub fn check_complete(&self) -> Result<()> {
        if let Some(stream) = self.awaited() {
            return Err(Error::Incomplete(stream.resource.plural()));
        }
        let down = &self.catalog.unlisted;
        let watched = self.catalog.policy.namespaces.as_ref().map_or(1, BTreeSet::len);
        match down.values().next() {
            Some(problem) if down.len() >= watched => Err(Error::Unwatched(problem.detail.clone())),
            _ => Ok(()),
        }
    }

    /// Whether the watch has passed this version, so that to apply it could bring back an object that was deleted since.
    pub(super) fn has_passed(&self, resource: Resource, meta: &ObjectMeta) -> bool {
        self.streams.cursor(resource, &Name::of(meta).namespace) >= Some(version_of(meta))
    }

    /// Applies one version of an object, unless a newer one is known. A deleted object has no `body`.
    pub(super) fn apply(&mut self, resource: Resource, metadata: ObjectMeta, body: Option<&Value>, queues: &Queues) {
        let name = Name::of(&metadata);
        let version = version_of(&metadata);
        // The same version is applied again, since it reads differently once the CRDs have been replaced.
        let is_current = |known: Option<&ObjectMeta>| known.is_none_or(|known| version_of(known) <= version);
        let catalog = &mut self.catalog;
        match resource {
            Resource::Objects(kind) => {
                let head = body.map(|_| Head::of(&metadata));
                self.apply_head(&ObjectRef { kind, name }, head.as_ref(), version, queues);
            }
            Resource::MergeTargets if is_current(catalog.merge_targets.get(&name).map(|known| &known.metadata)) => {
                let new = body.map(|body| Arc::new(MergeTarget::decode(slim(metadata), body)));
                let old = catalog.set_merge_target(&name, new.clone());
                if old != new {
                    queues.merge_target_changed(catalog, &name, old.as_deref(), new.as_deref());
                }
            }
            Resource::MergeSources if is_current(catalog.merge_sources.get(&name).map(|known| &known.metadata)) => {
                let new = body.map(|body| Arc::new(MergeSource::decode(slim(metadata), body)));
                let old = catalog.set_merge_source(&name, new.clone());
                if old != new {
                    queues.merge_source_changed(catalog, &name, old.as_deref(), new.as_deref());
                }
            }
            Resource::Namespaces => {
                let labels = body.map(|_| metadata.labels.iter().flatten().collect::<LabelSet>());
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

    /// Applies one version of a ConfigMap or a Secret. `new` is None if it is deleted.
    pub(super) fn apply_head(&mut self, id: &ObjectRef, new: Option<&Head>, version: u128, queues: &Queues) {
        let known = self.catalog.objects.get(id).map(|head| parse_version(&head.version));
        if known.is_some_and(|known| known > version || (known == version && new.is_some())) {
            return;
        }
        let old = self.catalog.set_object(id, new.cloned());
        // Our own write of annotations leaves the data alone, so it needs no read and no plan.
        if let Some((replaced, annotations)) = self.annotating.remove(id)
            && let (Some(old), Some(new)) = (&old, new)
            && old.version == replaced
            && *new.own_annotations() == annotations
            && new.labels == old.labels
        {
            self.fragments.renumber(id, &replaced, &new.version);
            self.bodies.renumber(id, &replaced, &new.version);
            self.set_change_order(id, old.change_order);
            return;
        }
        self.fragments.remove(id);
        self.bodies.remove_older(id, if new.is_some() { version } else { u128::MAX });
        queues.object_changed(&self.catalog, id, old.as_ref());
    }

    pub(super) fn set_change_order(&mut self, id: &ObjectRef, order: u128) {
        if let Some(head) = self.catalog.objects.get_mut(id) {
            head.change_order = order;
        }
    }
}

/// Drops the large parts of a resource's metadata, which nothing reads.
fn slim(metadata: ObjectMeta) -> ObjectMeta {
    ObjectMeta { managed_fields: None, annotations: None, labels: None, ..metadata }
}

#[cfg(test)]
mod tests {
    use cmmc_shared::api::{Kind, annotation};

    use super::*;

    fn head(version: u128, note: &str) -> Head {
        let annotations = Some([(annotation::STATUS.to_owned(), note.to_owned())].into());
        Head::of(&ObjectMeta { resource_version: Some(version.to_string()), annotations, ..ObjectMeta::default() })
    }

    #[test]
    fn our_own_annotation_leaves_an_object_its_place_in_the_order_of_changes() {
        let (mut state, queues) = (State::new(Policy::default()), Queues::default());
        let id = ObjectRef { kind: Kind::ConfigMap, name: Name::new("team", "part") };
        state.apply_head(&id, Some(&head(1, "")), 1, &queues);

        let annotated = head(2, "ours");
        state.annotating.insert(id.clone(), ("1".into(), annotated.own_annotations().clone()));
        state.apply_head(&id, Some(&annotated), 2, &queues);
        let known = &state.catalog.objects[&id];
        assert_eq!((&*known.version, known.change_order), ("2", 1));

        state.apply_head(&id, Some(&head(3, "ours")), 3, &queues);
        assert_eq!(state.catalog.objects[&id].change_order, 3);
    }
}
