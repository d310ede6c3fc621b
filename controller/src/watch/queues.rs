//! The workers' queues, and what is added to them when something changes.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cmmc_shared::{
    api::{Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Reason},
    contract,
    select::{Catalog, Head},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;

use super::Queue;

/// Reports wait this long, so that the target is written first and a burst makes one report.
const REPORT_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Queues {
    pub targets: Queue<Name>,
    pub sources: Queue<Name>,
    /// The objects whose annotations may have to change.
    pub annotations: Queue<ObjectRef>,
    /// By the name of the contract's ConfigMap.
    pub contracts: Queue<Name>,
    /// By the name of the MergeTarget.
    pub histories: Queue<Name>,
    causes: Mutex<HashMap<Name, Causes>>,
    /// For each MergeTarget, how often a spec or a namespace's labels may have changed what it selects.
    reselections: Mutex<HashMap<Name, u64>>,
    /// Only the leader queues work.
    is_open: AtomicBool,
}

/// Why a MergeTarget is queued. A change to itself or to its local target has no cause, since it may be our own write.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// A source in this namespace has changed.
    SourceIn(Arc<str>),
    /// The target in another cluster may have changed.
    RemoteTarget,
    Other,
}

pub type Causes = BTreeSet<Cause>;

impl Queues {
    pub fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    fn is_closed(&self) -> bool {
        !self.is_open.load(Ordering::Relaxed)
    }

    pub fn add_target_for(&self, name: Name, causes: impl IntoIterator<Item = Cause>, delay: Duration) {
        self.causes.lock().entry(name.clone()).or_default().extend(causes);
        self.targets.add_after(name, delay);
    }

    pub fn take_causes(&self, name: &Name) -> Causes {
        self.causes.lock().remove(name).unwrap_or_default()
    }

    pub fn reselections(&self, name: &Name) -> u64 {
        self.reselections.lock().get(name).copied().unwrap_or_default()
    }

    pub fn add_annotation(&self, id: ObjectRef) {
        self.annotations.add_after(id, REPORT_DELAY);
    }

    pub(super) fn add_all(&self, catalog: &Catalog) {
        if self.is_closed() {
            return;
        }
        for (name, merge_target) in &catalog.merge_targets {
            self.add_target(name.clone());
            self.add_contracts_of(catalog, merge_target);
        }
        for name in catalog.merge_sources.keys() {
            self.sources.add_after(name.clone(), REPORT_DELAY);
        }
        for source in catalog.active_sources() {
            self.add_annotations_of(catalog, source);
        }
        for (id, head) in &catalog.objects {
            if is_annotated(head) {
                self.add_annotation(id.clone());
            }
            self.add_if_contract(id);
        }
    }

    pub(super) fn object_changed(&self, catalog: &Catalog, id: &ObjectRef, old: Option<&Head>) {
        if self.is_closed() {
            return;
        }
        self.add_if_contract(id);
        let new = catalog.objects.get(id);
        let heads = || old.into_iter().chain(new);
        let namespace = catalog.namespaces.get(&id.name.namespace);
        for source in heads().flat_map(|head| catalog.sources_selecting(id.kind, &head.labels)) {
            if namespace.is_none_or(|labels| source.selects_namespace(labels)) {
                self.source_changed(source, id);
            }
        }
        if heads().any(is_annotated) {
            self.add_annotation(id.clone());
        }
        if id.kind == Kind::Secret {
            self.add_users_of_keys(catalog, id);
        }
        for merge_target in catalog.claimants(id) {
            self.targets.add(merge_target.name());
        }
        let is_target = heads().any(|head| head.own_annotations().managed_by.is_some());
        if is_target && old.map(|head| &head.labels) != new.map(|head| &head.labels) {
            self.add_targets_with_distant_problems(catalog);
        }
    }

    pub(super) fn namespace_changed(&self, catalog: &Catalog, namespace: &str, old: Option<&LabelSet>) {
        if self.is_closed() {
            return;
        }
        let new = catalog.namespaces.get(namespace);
        for (id, head) in
            catalog.objects_in(Kind::ConfigMap, namespace).chain(catalog.objects_in(Kind::Secret, namespace))
        {
            self.object_changed(catalog, id, None);
            for source in catalog.sources_selecting(id.kind, &head.labels) {
                let may_select =
                    |labels: Option<&LabelSet>| labels.is_none_or(|labels| source.selects_namespace(labels));
                if may_select(old) || may_select(new) {
                    self.source_changed(source, id);
                    if let Ok(name) = source.merge_target() {
                        self.count_reselection(catalog, name);
                    }
                }
            }
        }
        for (name, merge_target) in &catalog.merge_targets {
            if merge_target.spec.pins.iter().any(|pin| pin.source.split('/').next() == Some(namespace)) {
                self.add_target(name.clone());
            }
            if merge_target.spec.publish_contract {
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
        if self.is_closed() || matches!((old, new), (Some(old), Some(new)) if is_only_reworded(old, new)) {
            return;
        }
        self.targets.add(name.clone());
        let old_target = old.and_then(MergeTarget::status_target);
        let gave_up_target = old_target.is_some() && old_target != new.and_then(MergeTarget::status_target);
        if !gave_up_target && is_same_generation(old.map(|old| &old.metadata), new.map(|new| &new.metadata)) {
            return;
        }
        self.count_reselection(catalog, name.clone());
        for version in old.into_iter().chain(new) {
            self.add_contracts_of(catalog, version);
            for id in version.local_target().into_iter().chain(version.local_status_target()) {
                for rival in catalog.claimants(&id).filter(|claimant| claimant.name() != *name) {
                    self.add_target(rival.name());
                }
            }
        }
        for source in catalog.sources_of(name) {
            self.sources.add_after(source.name(), REPORT_DELAY);
            self.add_annotations_of(catalog, source);
        }
        self.add_targets_with_distant_problems(catalog);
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
        if !is_same_generation(old.map(|old| &old.metadata), new.map(|new| &new.metadata)) {
            for source in old.into_iter().chain(new) {
                self.add_annotations_of(catalog, source);
                let Ok(target_name) = source.merge_target() else { continue };
                self.add_target(target_name.clone());
                if let Some(merge_target) = catalog.merge_targets.get(&target_name) {
                    self.count_reselection(catalog, target_name);
                    self.add_contracts_of(catalog, merge_target);
                }
            }
            self.add_targets_with_distant_problems(catalog);
        }
        self.sources.add_after(name.clone(), REPORT_DELAY);
    }

    /// `id` is an object that `source` selects, or selected.
    fn source_changed(&self, source: &MergeSource, id: &ObjectRef) {
        self.sources.add_after(source.name(), REPORT_DELAY);
        if let Ok(name) = source.merge_target() {
            self.add_target_for(name, [Cause::SourceIn(id.name.namespace.clone())], Duration::ZERO);
        }
        self.add_annotation(id.clone());
    }

    fn count_reselection(&self, catalog: &Catalog, name: Name) {
        let mut counts = self.reselections.lock();
        if catalog.merge_targets.contains_key(&name) {
            *counts.entry(name).or_default() += 1;
        } else {
            counts.remove(&name);
        }
    }

    fn add_target(&self, name: Name) {
        self.add_target_for(name, [Cause::Other], Duration::ZERO);
    }

    /// Queues the MergeSources that decrypt with this Secret, and their MergeTargets.
    fn add_users_of_keys(&self, catalog: &Catalog, secret: &ObjectRef) {
        let namespace = &secret.name.namespace;
        let from_namespace = catalog.merge_sources.range(Name::new(namespace, "")..);
        for (name, source) in from_namespace.take_while(|(name, _)| name.namespace == *namespace) {
            if source.is_active() && source.age_keys().as_ref() == Some(secret) {
                self.sources.add_after(name.clone(), REPORT_DELAY);
                if let Ok(merge_target) = source.merge_target() {
                    self.add_target(merge_target);
                }
            }
        }
    }

    fn add_contracts_of(&self, catalog: &Catalog, merge_target: &MergeTarget) {
        if merge_target.spec.publish_contract || merge_target.spec.undecodable.is_some() {
            for name in contract::places(catalog, merge_target) {
                self.contracts.add_after(name, REPORT_DELAY);
            }
        }
    }

    fn add_if_contract(&self, id: &ObjectRef) {
        if id.kind == Kind::ConfigMap && id.name.name.starts_with(contract::PREFIX) {
            self.contracts.add_after(id.name.clone(), REPORT_DELAY);
        }
    }

    fn add_annotations_of(&self, catalog: &Catalog, source: &MergeSource) {
        for (id, head) in catalog.objects_for(source) {
            if catalog.selects(source, id, &head.labels) != Some(false) {
                self.add_annotation(id.clone());
            }
        }
    }

    /// A change to other resources can break a cycle, or route a key that looked misspelled.
    fn add_targets_with_distant_problems(&self, catalog: &Catalog) {
        for (name, merge_target) in &catalog.merge_targets {
            let mut problems = merge_target.status.iter().flat_map(|status| &status.problems);
            if problems.any(|problem| matches!(problem.reason, Reason::Cycle | Reason::UnknownKey)) {
                self.add_target(name.clone());
            }
        }
    }
}

fn is_annotated(head: &Head) -> bool {
    head.own_annotations().watched_by.is_some() || head.own_annotations().status.is_some()
}

/// Whether no more than its status and finalizers changed.
fn is_same_generation(old: Option<&ObjectMeta>, new: Option<&ObjectMeta>) -> bool {
    let (Some(old), Some(new)) = (old, new) else { return false };
    old.uid == new.uid
        && old.generation == new.generation
        && old.deletion_timestamp.is_some() == new.deletion_timestamp.is_some()
}

/// Whether only the messages of its conditions changed.
fn is_only_reworded(old: &MergeTarget, new: &MergeTarget) -> bool {
    let without_messages = |merge_target: &MergeTarget| {
        let mut status = merge_target.status.clone()?;
        for condition in &mut status.conditions {
            condition.message.clear();
        }
        Some(status)
    };
    is_same_generation(Some(&old.metadata), Some(&new.metadata))
        && old.spec == new.spec
        && old.metadata.finalizers == new.metadata.finalizers
        && without_messages(old) == without_messages(new)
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
        let queues = Queues::default();
        let old = failing("errorUpdating", "request 1");
        let new = failing(reason, message);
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
