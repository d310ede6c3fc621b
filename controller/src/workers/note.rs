//! The two annotations on a selected object, and the warning on a rejected one.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Kind, ObjectRef, State, annotation},
    report::{Note, Place, source_fault},
    select::{Head, OwnAnnotations},
};
use serde_json::{Value, json};
use tracing::warn;

use super::Reconciler;
use crate::{
    cache::Stored,
    client::{Detail, Error, Resource, Result},
};

/// With the queue's backoff, these take about three minutes.
pub(super) const REFUSED_TRIES: u32 = 16;

impl Reconciler {
    pub(super) async fn reconcile_note(&self, id: &ObjectRef) -> Result<()> {
        let resource = Resource::Objects(id.kind);
        let Some(head) = self.cache.catalog().objects.get(id).cloned() else {
            self.events.forget(resource, &id.name);
            return Ok(());
        };
        let before = Note::parse(head.own_annotations().status.as_deref().unwrap_or_default());
        let Some((watched_by, note)) = self.wanted_note(id, &head, &before) else { return Ok(()) };
        self.events.stand(resource, &id.name, warnings(&note), &warnings(&before));

        let own_annotations = OwnAnnotations { watched_by, status: note.encode(), ..head.own_annotations().clone() };
        if !self.annotate_sources || own_annotations == *head.own_annotations() {
            return Ok(());
        }
        self.cache.expect_marks(id, head.version.clone(), own_annotations.clone());
        match self.annotate(id, &head, &own_annotations).await {
            Ok(stored) => self.cache.put(resource, stored),
            Err(error) => {
                self.cache.withdraw_marks(id);
                let error = if id.kind == Kind::Secret { error.withheld() } else { error };
                let tries = self.cache.queues.notes.failures(id);
                if error.is_refusal() {
                    if tries == 0 {
                        warn!(object = %id, %error, "cannot annotate a source; trying again for a while, and at each resync");
                    }
                    // A right or a policy that is being replaced is soon back.
                    if tries < REFUSED_TRIES {
                        return Err(Error::Incomplete(resource.plural()));
                    }
                } else if !error.is_not_found() {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// None if a plan is on its way that would only make us write again.
    fn wanted_note(&self, id: &ObjectRef, head: &Head, before: &Note) -> Option<(Option<String>, Note)> {
        let (catalog, places) = (self.cache.catalog(), self.verdicts.lock());
        let (mut watchers, mut merge_targets, mut note) = (Vec::new(), BTreeSet::new(), Note::default());
        let mut is_early = false;
        let selecting = catalog.sources_selecting(id.kind, &head.labels).into_iter();
        for source in selecting.filter(|source| catalog.selects(source, id, &head.labels) == Some(true)) {
            watchers.push(source.name().to_string());
            let name = source.merge_target().ok();
            let exists =
                |name: &_| catalog.merge_targets.get(name).is_some_and(|it| it.metadata.deletion_timestamp.is_none());
            match name.clone().filter(exists) {
                Some(name) if !merge_targets.insert(name.clone()) => {}
                Some(name) => {
                    let planned = places.get(&name, id);
                    is_early |= planned.is_none();
                    let old =
                        || before.0.iter().filter(|place| place.merge_target == name.to_string()).cloned().collect();
                    note.0.extend(planned.map_or_else(old, <[Place]>::to_vec));
                }
                None => note.0.push(Place {
                    merge_target: name.map(|name| name.to_string()).unwrap_or_default(),
                    key: cmmc_shared::api::shorten(&source.target_key(&id.name, &source.spec.source.data), 253),
                    source_key: None,
                    state: State::Pending,
                    reason: None,
                    line: None,
                    message: source_fault(&catalog, source).map(|problem| problem.message),
                    warnings: Vec::new(),
                }),
            }
        }
        let mut listed = head.own_annotations().watched_by.iter().flat_map(|names| names.split(','));
        let only_gains = listed.all(|name| watchers.iter().any(|watcher| watcher == name));
        // A hundred names fill the space that the catalog keeps for this annotation.
        watchers.truncate(100);
        (!(is_early && only_gains)).then(|| (Some(watchers.join(",")).filter(|names| !names.is_empty()), note))
    }

    async fn annotate(&self, id: &ObjectRef, head: &Head, own_annotations: &OwnAnnotations) -> Result<Stored> {
        let (client, resource) = (&self.background, Resource::Objects(id.kind));
        let annotations =
            [(annotation::WATCHED_BY, &own_annotations.watched_by), (annotation::STATUS, &own_annotations.status)];
        let changes: Value = annotations.iter().map(|(name, value)| (*name, json!(value))).collect();
        let patch = json!({"metadata": {"resourceVersion": head.version, "annotations": changes}});
        let refusal = match client.patch(resource, &id.name, &patch, Detail::Metadata).await {
            Err(error) if error.is_forbidden() && id.kind == Kind::ConfigMap => error,
            answer => return answer,
        };
        // The Go controller's role may update ConfigMaps and not patch them.
        let mut object: Value = client.get(resource, &id.name, Detail::Whole).await?.ok_or(refusal)?;
        object["metadata"]["resourceVersion"] = json!(head.version);
        for (name, value) in annotations {
            match value {
                Some(value) => object["metadata"]["annotations"][name] = json!(value),
                None => drop(object["metadata"]["annotations"].as_object_mut().map(|all| all.remove(name))),
            }
        }
        client.replace(resource, &id.name, &object).await
    }
}

/// The reason and message of an Event for each place that rejects or pins the object.
fn warnings(note: &Note) -> Vec<(String, String)> {
    let warning = |place: &Place| {
        let Place { merge_target, key, .. } = place;
        if place.state == State::Pinned {
            return Some((
                "Pinned".into(),
                format!("In {key} of MergeTarget {merge_target}, {}.", place.message.as_ref()?),
            ));
        }
        let kept = if place.state == State::Stale { " Its last accepted entries are kept." } else { "" };
        let (reason, message) = (place.reason?, place.message.as_ref()?);
        Some((reason.to_string(), format!("Not merged into {key} of MergeTarget {merge_target}: {message}.{kept}")))
    };
    note.0.iter().filter_map(warning).take(8).collect()
}
