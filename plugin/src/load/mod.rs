//! The inputs of plans, read from a cluster or from files into one [`World`].

pub mod choice;
pub mod cluster;
pub mod contracts;
mod fields;
pub mod files;
pub mod history;
pub mod installation;
mod large;
pub mod manifests;
mod origin;
pub mod preview;
mod settle;
pub mod target;
pub mod unwatched;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cmmc_shared::{
    api::{Diagnostic, Kind, LabelSet, MergeTarget, Name, Object, ObjectRef, Pin, Reason, condition, label},
    fragment::FragmentCache,
    plan::{self, Block, Plan},
    select::{Body, Catalog, Head, Snapshot},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
pub use origin::Origin;
pub use unwatched::Unwatched;

use crate::{
    connect::{Cluster, Resource},
    error::{Error, Result},
    output::Finding,
};

#[derive(Clone, Default)]
pub struct World {
    pub catalog: Catalog,
    /// An object that is not here is unread.
    bodies: BTreeMap<ObjectRef, Body>,
    /// The targets in other clusters, each with its MergeTarget.
    remote: BTreeMap<(Name, ObjectRef), Body>,
    /// What plans need of the sources that are too large to be among the bodies.
    shelf: FragmentCache,
    /// The MergeTargets that may have inputs which the user cannot even list.
    obscured: Vec<Name>,
    /// What the user may not list across the cluster.
    unlisted: Vec<Resource>,
    /// More namespaces to try for such a user.
    near: BTreeSet<String>,
    /// What is left out of the catalog, because the controller does not see it.
    pub unwatched: Vec<Unwatched>,
    /// What the user should know about this view, such as what could not be read.
    pub warnings: Vec<String>,
}

impl World {
    pub fn insert(&mut self, object: Object) {
        self.catalog.set_object(&object.id(), Some(Head::of(&object.metadata)));
        self.bodies.insert(object.id(), Body::Read(Arc::new(object)));
    }

    /// Records that the object does not exist.
    pub fn remove(&mut self, id: &ObjectRef) {
        self.catalog.set_object(id, None);
        self.bodies.insert(id.clone(), Body::Missing);
    }

    pub fn object(&self, id: &ObjectRef) -> Option<&Object> {
        self.bodies.get(id)?.object()
    }

    /// Whether the user may list these across the cluster, so that one which is not here does not exist.
    pub fn has_all(&self, resource: Resource) -> bool {
        !self.unlisted.contains(&resource)
    }

    /// Says what a preview of this MergeTarget leaves out, if it or its MergeSources depend on flags or rights.
    pub fn caveat(&self, name: &Name) -> Option<String> {
        let snapshot = self.catalog.snapshot(self.catalog.merge_targets.get(name)?);
        let has_secrets = snapshot.merge_target.spec.target_kind == Kind::Secret;
        let has_accounts = snapshot.account.is_some() || snapshot.feeds.iter().any(|feed| feed.account.is_some());
        let flag = if has_secrets { "--enable-secrets is set, and that " } else { "" };
        (has_secrets || has_accounts)
            .then(|| format!("MergeTarget {name}: this assumes that {flag}its service accounts have their rights"))
    }

    /// A plan's inputs, as far as they were read.
    pub fn snapshot(&self, merge_target: &Arc<MergeTarget>) -> Snapshot {
        let body = |id: &ObjectRef| self.bodies.get(id).cloned().unwrap_or(Body::Unread);
        let mut snapshot = self.catalog.snapshot(merge_target);
        snapshot.live = snapshot.target.as_ref().map_or(Body::Unread, |id| self.target_body(merge_target, id).clone());
        snapshot.now = k8s_openapi::jiff::Timestamp::now();
        snapshot.fill(body);
        self.shelf.fill(Some(merge_target), &mut snapshot.feeds, false);
        snapshot
    }

    /// What the controller would do next. Whatever depends on an unread input is held as `Incomplete`.
    pub fn plan(&self, merge_target: &Arc<MergeTarget>) -> Plan {
        plan::plan(&self.whole_snapshot(merge_target))
    }

    /// A snapshot in which the target is unread if sources may be missing.
    pub fn whole_snapshot(&self, merge_target: &Arc<MergeTarget>) -> Snapshot {
        let mut snapshot = self.snapshot(merge_target);
        if self.obscured.contains(&merge_target.name()) {
            snapshot.live =
                Body::Refused(Diagnostic::new(Reason::Incomplete, "not all of its sources could be listed"));
        }
        snapshot
    }

    /// Takes what could not be read of a MergeTarget's inputs for absent, so that a fragment can still be checked by
    /// itself. Says whether there was any such input.
    pub fn overlook_unread(&mut self, merge_target: &MergeTarget) -> bool {
        let (name, targets) = (merge_target.name(), [merge_target.target().ok(), merge_target.status_target()]);
        let is_unread = |id: &ObjectRef| matches!(self.target_body(merge_target, id), Body::Unread | Body::Refused(_));
        let unread: Vec<_> = targets.into_iter().flatten().filter(is_unread).collect();
        let was_partial = !unread.is_empty() || self.obscured.contains(&name);
        unread.iter().for_each(|id| self.set_target(merge_target, id, None));
        self.obscured.retain(|other| *other != name);
        was_partial
    }

    /// Gives each namespace that has an object, and is not known, the one label that Kubernetes gives it. One that has
    /// only a pin counts as deleted.
    fn add_bare_namespaces(&mut self) {
        for namespace in self.bodies.keys().map(|id| &id.name.namespace) {
            let bare = || [(label::NAMESPACE, namespace)].into_iter().collect();
            self.catalog.namespaces.entry(namespace.clone()).or_insert_with(bare);
        }
        let pins = self.catalog.merge_targets.values().flat_map(|it| &it.spec.pins).filter_map(Pin::source);
        for namespace in pins.map(|source| source.namespace) {
            self.catalog.namespaces.entry(namespace).or_insert_with_key(|name| LabelSet::of_deleted_namespace(name));
        }
    }

    /// A plan's problems in the controller's order: the whole target's, the keys', the fragments'.
    pub fn findings(&self, merge_target: &Name, plan: &Plan) -> Vec<Finding> {
        let whole = plan.block.as_ref().and_then(Block::problem).map(|problem| (String::new(), problem));
        let own = whole
            .iter()
            .chain(&plan.problems)
            .map(|(key, problem)| Finding::of_fault("MergeTarget", merge_target, key, problem));
        own.chain(plan.verdicts.iter().flat_map(|it| Finding::of_fragment(it, self.object(&it.object)))).collect()
    }
}

/// Reads the name of a source as it was typed. It must be among those that the snapshot selects.
pub fn source(cluster: &Cluster, snapshot: &Snapshot, typed: &str) -> Result<Name> {
    let (name, merge_target) = (cluster.source_name(typed)?, snapshot.merge_target.name());
    let known = || snapshot.feeds.iter().flat_map(|feed| &feed.members).map(|member| &member.id.name);
    if known().any(|known| *known == name) {
        return Ok(name);
    }
    let hint = format!("`kubectl cmmc sources {merge_target}` lists those that do");
    Err(Error::new(format!("{name} does not feed {merge_target}"), hint).suggest(typed, known().map(Name::to_string)))
}

/// The `Ready` condition, unless it is about an earlier generation. The Go controller's does not say.
pub fn current_ready<'a>(meta: &ObjectMeta, conditions: &'a [Condition]) -> Option<&'a Condition> {
    let is_current = |ready: &&Condition| ready.observed_generation.is_none_or(|seen| Some(seen) == meta.generation);
    condition::find(conditions, condition::READY).filter(is_current)
}

/// Whether the plan had all of its inputs. If not, it tells of the user's rights and not of the cluster.
pub fn is_complete(plan: &Plan) -> bool {
    plan.problems().iter().all(|problem| problem.reason != Reason::Incomplete)
}
