//! The plugin's copy of a cluster, as far as the user may read it. The other modules of `load` fill it, and the
//! commands plan from it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::{Diagnostic, Kind, LabelSet, MergeTarget, Name, Object, ObjectRef, Pin, Reason, label},
    fragment::FragmentCache,
    plan::{self, Plan},
    select::{Body, Catalog, Head, RefusedFragment, Snapshot},
};

use super::Unwatched;
use crate::{connect::Resource, output::Finding};

#[derive(Clone, Default)]
pub struct Inputs {
    pub catalog: Catalog,
    /// An object that is not here is unread.
    pub(super) bodies: BTreeMap<ObjectRef, Body>,
    /// The targets in other clusters, by MergeTarget. This cluster may have an object of the same name.
    remote_targets: BTreeMap<(Name, ObjectRef), Body>,
    /// The parsed fragments of the sources that are too large to keep among the bodies.
    pub(super) large_sources: FragmentCache,
    /// The MergeTargets that may have sources which the user cannot even list.
    pub(super) with_hidden_sources: BTreeSet<Name>,
    /// What the user may not list across the cluster.
    pub(super) unlisted: Vec<Resource>,
    /// More namespaces in which to try a list that is forbidden across the cluster.
    pub(super) extra_namespaces: BTreeSet<String>,
    /// For each MergeTarget, the live fragments that its status says the validator has rejected.
    pub(super) rejections: BTreeMap<Name, Vec<RefusedFragment>>,
    /// The MergeTargets whose data `--validate` refuses, with no fragment at fault.
    pub validator_failures: BTreeMap<Name, Finding>,
    /// What is left out of the catalog, because the controller does not see it.
    pub unwatched: Vec<Unwatched>,
    /// What the user should know about these inputs, such as what could not be read.
    pub warnings: Vec<String>,
}

impl Inputs {
    pub fn insert(&mut self, object: Object) {
        self.catalog.set_object(&object.id(), Some(Head::of(&object.metadata)));
        self.bodies.insert(object.id(), Body::Read(Arc::new(object)));
    }

    /// Records that the object does not exist.
    pub fn remove(&mut self, id: &ObjectRef) {
        self.catalog.set_object(id, None);
        self.bodies.insert(id.clone(), Body::Missing);
    }

    /// Records an object of which only the metadata was read, unless it is known already.
    pub(super) fn insert_head(&mut self, id: &ObjectRef, head: Head) {
        if !self.catalog.objects.contains_key(id) {
            self.catalog.set_object(id, Some(head));
        }
    }

    pub fn object(&self, id: &ObjectRef) -> Option<&Object> {
        self.bodies.get(id)?.object()
    }

    /// The object that a MergeTarget writes, in whichever cluster that is.
    pub fn target(&self, merge_target: &MergeTarget, id: &ObjectRef) -> Option<&Object> {
        self.target_body(merge_target, id).object()
    }

    pub fn target_body(&self, merge_target: &MergeTarget, id: &ObjectRef) -> &Body {
        let body = if merge_target.is_remote() {
            self.remote_targets.get(&(merge_target.name(), id.clone()))
        } else {
            self.bodies.get(id)
        };
        body.unwrap_or(&Body::Unread)
    }

    /// None records that the target does not exist.
    pub fn set_target(&mut self, merge_target: &MergeTarget, id: &ObjectRef, object: Option<Object>) {
        if merge_target.is_remote() {
            let body = object.map_or(Body::Missing, |object| Body::Read(Arc::new(object)));
            self.remote_targets.insert((merge_target.name(), id.clone()), body);
        } else if let Some(object) = object {
            self.insert(object);
        } else {
            self.remove(id);
        }
    }

    pub(super) fn set_remote_target_unreadable(&mut self, merge_target: Name, id: &ObjectRef, cause: String) {
        let body = Body::Refused(Diagnostic::new(Reason::Incomplete, &cause));
        self.remote_targets.insert((merge_target, id.clone()), body);
        self.warn_once(cause);
    }

    pub(super) fn warn_once(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Whether the user may list these across the cluster, so that one which is not here does not exist.
    pub fn has_all(&self, resource: Resource) -> bool {
        !self.unlisted.contains(&resource)
    }

    /// Whether the MergeTarget may exist although it is not here, because the user may not list it.
    pub fn may_be_hidden(&self, merge_target: &Name) -> bool {
        !self.has_all(Resource::MergeTargets) && !self.catalog.merge_targets.contains_key(merge_target)
    }

    pub fn is_watched(&self, name: &Name) -> bool {
        self.catalog.policy.sees(&name.namespace)
    }

    pub fn unwatched_of(&self, merge_target: &Name) -> impl Iterator<Item = &Unwatched> {
        self.unwatched.iter().filter(move |unwatched| unwatched.merge_target.as_ref() == Some(merge_target))
    }

    /// Says what a preview of this MergeTarget assumes, if it or its MergeSources depend on flags or rights.
    pub fn caveat(&self, name: &Name) -> Option<String> {
        let snapshot = self.catalog.snapshot(self.catalog.merge_targets.get(name)?);
        let has_secrets = snapshot.merge_target.spec.target_kind == Kind::Secret;
        let has_accounts = snapshot.account.is_some() || snapshot.feeds.iter().any(|feed| feed.account.is_some());
        let flag = if has_secrets { "--enable-secrets is set, and that " } else { "" };
        (has_secrets || has_accounts)
            .then(|| format!("MergeTarget {name}: this assumes that {flag}its service accounts have their permissions"))
    }

    /// One plan's inputs, as far as they were read.
    pub fn snapshot(&self, merge_target: &Arc<MergeTarget>) -> Snapshot {
        let mut snapshot = self.catalog.snapshot(merge_target);
        snapshot.live = snapshot.target.as_ref().map_or(Body::Unread, |id| self.target_body(merge_target, id).clone());
        snapshot.now = k8s_openapi::jiff::Timestamp::now();
        snapshot.fill(|id| self.bodies.get(id).cloned().unwrap_or(Body::Unread));
        self.large_sources.fill(Some(merge_target), &mut snapshot.feeds);
        snapshot.refused_fragments = self.rejections.get(&merge_target.name()).cloned().unwrap_or_default();
        snapshot
    }

    /// If sources may be hidden from the user, this marks the target as unread. A plan would otherwise remove their
    /// entries.
    pub fn snapshot_for_writing(&self, merge_target: &Arc<MergeTarget>) -> Snapshot {
        let mut snapshot = self.snapshot(merge_target);
        if self.with_hidden_sources.contains(&merge_target.name()) {
            snapshot.live =
                Body::Refused(Diagnostic::new(Reason::Incomplete, "not all of its sources could be listed"));
        }
        snapshot
    }

    /// What the controller would do next. Whatever depends on an unread input is held as `Incomplete`.
    pub fn plan(&self, merge_target: &Arc<MergeTarget>) -> Plan {
        plan::plan(&self.snapshot_for_writing(merge_target))
    }

    /// A plan's problems in the controller's order: the whole target's, the keys', the fragments'.
    pub fn findings(&self, merge_target: &Name, plan: &Plan) -> Vec<Finding> {
        let mut findings = Finding::of_merge_target(merge_target, plan);
        findings.extend(self.validator_failures.get(merge_target).cloned());
        for verdict in &plan.verdicts {
            findings.extend(Finding::of_fragment(verdict, self.object(&verdict.object)));
        }
        findings
    }

    /// Treats a MergeTarget's unread inputs as absent, so that a fragment can still be checked by itself. Returns
    /// whether there was any such input.
    pub fn treat_unread_as_absent(&mut self, merge_target: &MergeTarget) -> bool {
        let mut had_unread = self.with_hidden_sources.remove(&merge_target.name());
        for id in merge_target.target().into_iter().chain(merge_target.status_target()) {
            if matches!(self.target_body(merge_target, &id), Body::Unread | Body::Refused(_)) {
                self.set_target(merge_target, &id, None);
                had_unread = true;
            }
        }
        had_unread
    }

    /// Adds the namespaces that objects or pins name and that have no manifest. One with an object gets the one label
    /// that Kubernetes gives every namespace. One that has only a pin counts as deleted.
    pub(super) fn add_implied_namespaces(&mut self) {
        let Catalog { namespaces, merge_targets, .. } = &mut self.catalog;
        for namespace in self.bodies.keys().map(|id| &id.name.namespace) {
            namespaces
                .entry(namespace.clone())
                .or_insert_with(|| [(label::NAMESPACE, namespace)].into_iter().collect());
        }
        for source in merge_targets.values().flat_map(|merge_target| &merge_target.spec.pins).filter_map(Pin::source) {
            namespaces.entry(source.namespace).or_insert_with_key(|name| LabelSet::of_deleted_namespace(name));
        }
    }
}

/// Whether the plan had all of its inputs. If not, its problems come from the user's rights and not from the cluster.
pub fn is_complete(plan: &Plan) -> bool {
    plan.problems().iter().all(|problem| problem.reason != Reason::Incomplete)
}
