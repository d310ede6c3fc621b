//! Keeps the two annotations on a selected object, and the warning Events on one that is rejected or pinned.

use std::collections::BTreeSet;

use cmmc_shared::{
    api::{Kind, ObjectRef, State, annotation, shorten},
    report::{Note, NoteItem, source_problem},
    select::{Head, OwnAnnotations},
};
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::warn;

use super::{Context, REFUSED_TRIES, events::Notice, pool::Worker};
use crate::{
    client::{Detail, Error, Resource, Result},
    watch::Stored,
};

/// So many names fill the space that the catalog keeps for the annotation.
const MAX_WATCHERS: usize = 100;
const MAX_WARNINGS: usize = 8;

pub struct Annotations<'a> {
    pub context: &'a Context,
    /// `--annotate-sources`. The Events are sent in any case.
    pub is_enabled: bool,
}

impl Worker for Annotations<'_> {
    type Key = ObjectRef;
    const NAME: &'static str = "annotation";

    async fn reconcile(&self, id: &ObjectRef, _: Instant) -> Result<()> {
        let Context { cache, events, .. } = self.context;
        let resource = Resource::Objects(id.kind);
        let Some(head) = cache.catalog().objects.get(id).cloned() else {
            events.forget(resource, &id.name);
            return Ok(());
        };
        let before = Note::parse(head.own_annotations().status.as_deref().unwrap_or_default());
        let Some((watched_by, note)) = self.wanted(id, &head, &before) else { return Ok(()) };
        events.set_warnings(resource, &id.name, warnings(&note), &warnings(&before));

        let annotations = OwnAnnotations { watched_by, status: note.encode(), ..head.own_annotations().clone() };
        if !self.is_enabled || annotations == *head.own_annotations() {
            return Ok(());
        }
        cache.expect_annotations(id, head.version.clone(), annotations.clone());
        let error = match self.write(id, &head, &annotations).await {
            Ok(stored) => {
                cache.put(resource, stored);
                return Ok(());
            }
            Err(error) => error.redacted_for(id.kind),
        };
        cache.cancel_annotations(id);
        if !error.is_refusal() {
            return if error.is_not_found() { Ok(()) } else { Err(error) };
        }
        let failures = cache.queues.annotations.failures(id);
        if failures == 0 {
            warn!(object = %id, %error, "cannot annotate a source; trying again for a while, and at each resync");
        }
        // A right or a policy that is being replaced is soon back.
        if failures < REFUSED_TRIES { Err(Error::Incomplete(resource.plural())) } else { Ok(()) }
    }
}

impl Annotations<'_> {
    /// The MergeSources that select the object, and its status. None if a plan is due that would make us write again.
    fn wanted(&self, id: &ObjectRef, head: &Head, before: &Note) -> Option<(Option<String>, Note)> {
        let catalog = self.context.cache.catalog();
        let verdicts = self.context.verdicts.lock();
        let mut watchers = Vec::new();
        let mut merge_targets = BTreeSet::new();
        let mut note = Note::default();
        let mut awaits_a_plan = false;
        for source in catalog.sources_selecting(id.kind, &head.labels) {
            if catalog.selects(source, id, &head.labels) != Some(true) {
                continue;
            }
            watchers.push(source.name().to_string());
            let name = source.merge_target().ok();
            let merge_target = name.as_ref().and_then(|name| catalog.merge_targets.get(name));
            let exists = merge_target.is_some_and(|merge_target| merge_target.metadata.deletion_timestamp.is_none());
            match name {
                Some(name) if exists => {
                    if !merge_targets.insert(name.clone()) {
                        continue;
                    }
                    if let Some(places) = verdicts.get(&name, id) {
                        note.0.extend_from_slice(places);
                    } else {
                        awaits_a_plan = true;
                        note.0.extend(before.0.iter().filter(|place| place.merge_target == name.to_string()).cloned());
                    }
                }
                name => note.0.push(NoteItem {
                    merge_target: name.map(|name| name.to_string()).unwrap_or_default(),
                    key: shorten(&source.target_key(&id.name, &source.spec.source.data), 253),
                    source_key: None,
                    state: State::Pending,
                    reason: None,
                    line: None,
                    message: source_problem(&catalog, source).map(|problem| problem.detail),
                    warnings: Vec::new(),
                    edit: None,
                }),
            }
        }
        // A name that has to go does not wait, because its MergeSource's deletion waits for that.
        let mut listed = head.own_annotations().watched_by.iter().flat_map(|names| names.split(','));
        if awaits_a_plan && listed.all(|name| watchers.iter().any(|watcher| watcher == name)) {
            return None;
        }
        watchers.truncate(MAX_WATCHERS);
        Some((if watchers.is_empty() { None } else { Some(watchers.join(",")) }, note))
    }

    async fn write(&self, id: &ObjectRef, head: &Head, ours: &OwnAnnotations) -> Result<Stored> {
        let client = &self.context.background;
        let resource = Resource::Objects(id.kind);
        let annotations = [(annotation::WATCHED_BY, &ours.watched_by), (annotation::STATUS, &ours.status)];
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
            let all = &mut object["metadata"]["annotations"];
            if let Some(value) = value {
                all[name] = json!(value);
            } else if let Some(all) = all.as_object_mut() {
                all.remove(name);
            }
        }
        client.replace(resource, &id.name, &object).await
    }
}

/// A warning for each place that rejects or pins the object.
fn warnings(note: &Note) -> Vec<Notice> {
    note.0.iter().filter_map(warning).take(MAX_WARNINGS).collect()
}

fn warning(place: &NoteItem) -> Option<Notice> {
    let NoteItem { merge_target, key, .. } = place;
    let message = place.message.as_ref()?;
    if place.state == State::Pinned {
        return Some(Notice {
            reason: "Pinned".into(),
            message: format!("In {key} of MergeTarget {merge_target}, {message}."),
        });
    }
    let kept = if place.state == State::Stale { " Its last accepted entries are kept." } else { "" };
    let message = format!("Not merged into {key} of MergeTarget {merge_target}: {message}.{kept}");
    Some(Notice { reason: place.reason?.to_string(), message })
}
