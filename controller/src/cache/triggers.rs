//! What has to be reconciled when something changes.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cmmc_shared::{
    api::{Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Pin, Reason},
    contract,
    select::{Catalog, Head},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;

use crate::queue::Queue;

/// Reports wait this long, so that the target is written first and a burst makes one report.
const REPORT_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Queues {
    pub targets: Queue<Name>,
    pub sources: Queue<Name>,
    pub notes: Queue<ObjectRef>,
    /// By the name of the contract's ConfigMap.
    pub contracts: Queue<Name>,
    /// By the name of the MergeTarget.
    pub histories: Queue<Name>,
    /// What each MergeTarget is queued for, besides a change to itself or its target, which may be our own write.
    with_news: Mutex<HashMap<Name, News>>,
    /// For each MergeTarget, how often a spec or a namespace's labels may have changed what it selects.
    reselections: Mutex<HashMap<Name, u64>>,
    /// Only the leader queues work.
    is_open: AtomicBool,
}

/// Whose changes a MergeTarget is queued for: the namespaces of objects, and None for anything else.
pub type News = BTreeSet<Option<Arc<str>>>;

/// Whether more than its status and finalizers changed.
fn is_substantial(old: Option<&ObjectMeta>, new: Option<&ObjectMeta>) -> bool {
    let essence = |meta: &ObjectMeta| (meta.uid.clone(), meta.generation, meta.deletion_timestamp.is_some());
    old.map(essence) != new.map(essence)
}

/// Whether only the messages of its conditions changed.
fn is_reworded(old: &MergeTarget, new: &MergeTarget) -> bool {
    let wordless = |merge_target: &MergeTarget| {
        let mut status = merge_target.status.clone();
        status.iter_mut().flat_map(|status| &mut status.conditions).for_each(|condition| condition.message.clear());
        status
    };
    !is_substantial(Some(&old.metadata), Some(&new.metadata))
        && (&old.spec, &old.metadata.finalizers) == (&new.spec, &new.metadata.finalizers)
        && wordless(old) == wordless(new)
}

impl Queues {
    pub fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    fn is_closed(&self) -> bool {
        !self.is_open.load(Ordering::Relaxed)
    }

    fn add_target(&self, name: Name) {
        self.add_news(name, [None], Duration::ZERO);
    }

    pub fn add_news(&self, name: Name, news: impl IntoIterator<Item = Option<Arc<str>>>, delay: Duration) {
        self.with_news.lock().entry(name.clone()).or_default().extend(news);
        self.targets.add_after(name, delay);
    }

    /// What a MergeTarget is queued for, besides a change to itself or its target. Asking clears that.
    pub fn take_news(&self, name: &Name) -> News {
        self.with_news.lock().remove(name).unwrap_or_default()
    }

    pub fn reselections(&self, name: &Name) -> u64 {
        self.reselections.lock().get(name).copied().unwrap_or_default()
    }

    fn reselect(&self, catalog: &Catalog, name: Name) {
        let mut counts = self.reselections.lock();
        if catalog.merge_targets.contains_key(&name) {
            *counts.entry(name).or_default() += 1;
        } else {
            counts.remove(&name);
        }
    }

    pub fn add_note(&self, id: ObjectRef) {
        self.notes.add_after(id, REPORT_DELAY);
    }

    pub(super) fn add_all(&self, catalog: &Catalog) {
        if self.is_closed() {
            return;
        }
        catalog.merge_targets.keys().for_each(|name| self.add_target(name.clone()));
        catalog.merge_sources.keys().for_each(|name| self.sources.add_after(name.clone(), REPORT_DELAY));
        catalog.active_sources().for_each(|source| self.add_notes_of(catalog, source));
        let annotated = catalog.objects.iter().filter(|(_, head)| is_annotated(head));
        annotated.for_each(|(id, _)| self.add_note(id.clone()));
        catalog.merge_targets.values().for_each(|it| self.add_contracts_of(catalog, it));
        catalog.objects.keys().for_each(|id| self.add_if_contract(id));
    }

    pub(super) fn object_changed(&self, catalog: &Catalog, id: &ObjectRef, old: Option<&Head>) {
        if self.is_closed() {
            return;
        }
        self.add_if_contract(id);
        let heads = [old, catalog.objects.get(id)];
        let heads = || heads.iter().flatten();
        let namespace = catalog.namespaces.get(&id.name.namespace);
        for source in heads().flat_map(|head| catalog.sources_selecting(id.kind, &head.labels)) {
            if namespace.is_none_or(|labels| source.selects_namespace(labels)) {
                self.member_changed(source, id);
            }
        }
        if heads().any(|head| is_annotated(head)) {
            self.add_note(id.clone());
        }
        let neighbours = catalog.merge_sources.range(Name::new(&id.name.namespace, "")..);
        let neighbours = neighbours.take_while(|(it, _)| id.kind == Kind::Secret && it.namespace == id.name.namespace);
        for source in neighbours.map(|(_, it)| it).filter(|it| it.is_active() && it.age_keys().as_ref() == Some(id)) {
            self.sources.add_after(source.name(), REPORT_DELAY);
            self.add_target_of(source);
        }
        catalog.claimants(id).for_each(|it| self.targets.add(it.name()));
        let owner = heads().find_map(|head| head.own_annotations().managed_by.as_ref());
        if owner.is_some() && old.map(|head| &head.labels) != catalog.objects.get(id).map(|head| &head.labels) {
            self.add_cyclic(catalog);
        }
    }

    fn member_changed(&self, source: &MergeSource, id: &ObjectRef) {
        self.sources.add_after(source.name(), REPORT_DELAY);
        if let Ok(name) = source.merge_target() {
            self.add_news(name, [Some(id.name.namespace.clone())], Duration::ZERO);
        }
        self.add_note(id.clone());
    }

    pub(super) fn namespace_changed(&self, catalog: &Catalog, namespace: &str, old: Option<&LabelSet>) {
        if !self.is_closed() {
            let labels = [old, catalog.namespaces.get(namespace)];
            for (id, head) in
                [Kind::ConfigMap, Kind::Secret].into_iter().flat_map(|it| catalog.objects_in(it, namespace))
            {
                self.object_changed(catalog, id, None);
                for source in catalog.sources_selecting(id.kind, &head.labels) {
                    if labels.iter().any(|labels| labels.is_none_or(|labels| source.selects_namespace(labels))) {
                        self.member_changed(source, id);
                        source.merge_target().into_iter().for_each(|name| self.reselect(catalog, name));
                    }
                }
            }
            let is_here = |pin: &Pin| pin.source.split('/').next() == Some(namespace);
            for (name, _) in catalog.merge_targets.iter().filter(|(_, it)| it.spec.pins.iter().any(is_here)) {
                self.add_target(name.clone());
            }
            for (name, _) in catalog.merge_targets.iter().filter(|(_, it)| it.spec.publish_contract) {
                self.contracts.add_after(contract::name_in(namespace, name), REPORT_DELAY);
            }
        }
    }

    pub(super) fn merge_target_changed(
        &self,
        catalog: &Catalog,
        name: &Name,
        old: Option<&MergeTarget>,
        new: Option<&MergeTarget>,
    ) {
        // A refusal can be worded anew each time. Reporting it must not cut the backoff short.
        if self.is_closed() || old.zip(new).is_some_and(|(old, new)| is_reworded(old, new)) {
            return;
        }
        self.targets.add(name.clone());
        let gave_up_target = old
            .and_then(MergeTarget::status_target)
            .is_some_and(|was| Some(was) != new.and_then(MergeTarget::status_target));
        if gave_up_target || is_substantial(old.map(|it| &it.metadata), new.map(|it| &it.metadata)) {
            self.reselect(catalog, name.clone());
            old.into_iter().chain(new).for_each(|it| self.add_contracts_of(catalog, it));
            let targets = old.into_iter().chain(new).flat_map(|it| [it.local_target(), it.local_status_target()]);
            for id in targets.flatten() {
                catalog.claimants(&id).map(|it| it.name()).filter(|it| it != name).for_each(|it| self.add_target(it));
            }
            for source in catalog.sources_of(name) {
                self.sources.add_after(source.name(), REPORT_DELAY);
                self.add_notes_of(catalog, source);
            }
            self.add_cyclic(catalog);
        }
    }

    pub(super) fn merge_source_changed(
        &self,
        catalog: &Catalog,
        name: &Name,
        old: Option<&MergeSource>,
        new: Option<&MergeSource>,
    ) {
        if self.is_closed() {
            return;
        }
        if is_substantial(old.map(|it| &it.metadata), new.map(|it| &it.metadata)) {
            for source in old.into_iter().chain(new) {
                self.add_target_of(source);
                self.add_notes_of(catalog, source);
                if let Some(merge_target) = source.merge_target().ok().and_then(|it| catalog.merge_targets.get(&it)) {
                    self.reselect(catalog, merge_target.name());
                    self.add_contracts_of(catalog, merge_target);
                }
            }
            self.add_cyclic(catalog);
        }
        self.sources.add_after(name.clone(), REPORT_DELAY);
    }

    fn add_target_of(&self, source: &MergeSource) {
        source.merge_target().into_iter().for_each(|name| self.add_target(name));
    }

    fn add_contracts_of(&self, catalog: &Catalog, merge_target: &MergeTarget) {
        if merge_target.spec.publish_contract || merge_target.spec.undecodable.is_some() {
            contract::places(catalog, merge_target).for_each(|name| self.contracts.add_after(name, REPORT_DELAY));
        }
    }

    fn add_if_contract(&self, id: &ObjectRef) {
        if id.kind == Kind::ConfigMap && id.name.name.starts_with(contract::PREFIX) {
            self.contracts.add_after(id.name.clone(), REPORT_DELAY);
        }
    }

    fn add_notes_of(&self, catalog: &Catalog, source: &MergeSource) {
        let selected =
            catalog.objects_for(source).filter(|(id, head)| catalog.selects(source, id, &head.labels) != Some(false));
        selected.for_each(|(id, _)| self.add_note(id.clone()));
    }

    /// A cycle can be broken, and a key that looked misspelled be routed, far from the MergeTargets that report it.
    fn add_cyclic(&self, catalog: &Catalog) {
        let is_cyclic = |merge_target: &MergeTarget| {
            merge_target
                .status
                .iter()
                .flat_map(|it| &it.problems)
                .any(|it| matches!(it.reason, Reason::Cycle | Reason::UnknownKey))
        };
        catalog
            .merge_targets
            .iter()
            .filter(|(_, it)| is_cyclic(it))
            .for_each(|(name, _)| self.add_target(name.clone()));
    }
}

fn is_annotated(head: &Head) -> bool {
    head.own_annotations().watched_by.is_some() || head.own_annotations().status.is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn queued_after(reason: &str, message: &str) -> usize {
        let failing = |reason, message| {
            let ready = json!({
                "type": "Ready", "status": "False", "reason": reason, "message": message,
                "lastTransitionTime": "2020-01-01T00:00:00Z",
            });
            MergeTarget::decode(ObjectMeta::default(), &json!({"status": {"conditions": [ready]}}))
        };
        let (queues, old, new) = (Queues::default(), failing("errorUpdating", "request 1"), failing(reason, message));
        queues.open();
        queues.merge_target_changed(&Catalog::default(), &Name::new("a", "b"), Some(&old), Some(&new));
        queues.targets.depth()
    }

    #[test]
    fn a_failure_in_new_words_does_not_cut_its_backoff_short() {
        assert_eq!(queued_after("errorUpdating", "request 2"), 0);
        assert_eq!(queued_after("edited", "request 1"), 1);
    }
}
