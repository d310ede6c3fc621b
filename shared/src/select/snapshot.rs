//! The inputs of one plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;

use super::{
    Body, Catalog, Feed, Policy, Source,
    claim::{self, Rival, has_written},
    rights,
};
use crate::{
    api::{Diagnostic, MergeSource, MergeTarget, Name, ObjectRef, Reason, Value, annotation, name, printable},
    format::ParseCache,
};

#[derive(Clone)]
pub struct Snapshot {
    pub merge_target: Arc<MergeTarget>,
    /// The object to plan for.
    pub target: Result<ObjectRef, Diagnostic>,
    /// The [other cluster](super::cluster_id) that has it. Until that is reached, it is the one in the status.
    pub cluster: Option<String>,
    /// Whether that object is being released: the MergeTarget is deleted, or names another.
    pub releasing: bool,
    pub live: Body,
    /// In merge order.
    pub feeds: Vec<Feed>,
    /// Every MergeSource, whichever MergeTarget it names.
    pub merge_sources: Vec<Arc<MergeSource>>,
    /// The other MergeTargets that name the object, or used to.
    pub rivals: Vec<Rival>,
    pub policy: Policy,
    /// The service account that reads and writes the target. None is the controller.
    pub account: Option<Name>,
    pub refused_fragments: Vec<RefusedFragment>,
    /// The ConfigMap that each pin names, whether or not it exists.
    pub pinned: BTreeMap<Name, Source>,
    /// What has expired by this time is left out. A catalog has no clock, and sets the start of 1970.
    pub now: Timestamp,
    /// It makes a plan quicker, and changes nothing else.
    pub parse_cache: ParseCache,
}

/// A fragment with which the API server or the validator has refused the target. It is rejected for as long as it has
/// this value.
#[derive(Clone, Debug)]
pub struct RefusedFragment {
    pub object: ObjectRef,
    pub key: String,
    pub value: Value,
    pub problem: Diagnostic,
}

impl Snapshot {
    pub(super) fn select(catalog: &Catalog, merge_target: &Arc<MergeTarget>) -> Self {
        let own_name = merge_target.name();
        let account = catalog.policy.account(&own_name, merge_target.spec.service_account_name.as_ref());
        let permit = |target: ObjectRef| match catalog.policy.forbids_target(merge_target, account.as_ref(), &target) {
            Some(cause) => Err(invalid_target(cause)),
            None => Ok(target),
        };
        let is_deleted = merge_target.metadata.deletion_timestamp.is_some();
        let named = merge_target.target().map_err(invalid_target).and_then(permit);
        let (target, releasing) = match claim::former_target(catalog, merge_target) {
            // A name with a typo in it releases nothing.
            Some(former) if is_deleted || named.is_ok() => (permit(former), true),
            _ => (named, is_deleted),
        };

        let (mut rivals, mut cluster) = (Vec::new(), None);
        let mut outage = catalog.unlisted.get(&own_name.namespace);
        if merge_target.is_remote() {
            cluster = Some(merge_target.status.as_ref().and_then(|status| status.cluster.clone()).unwrap_or_default());
        } else if let Ok(target) = &target {
            rivals = claim::rivals(catalog, merge_target, target);
            outage = outage.or(catalog.unlisted.get(&target.name.namespace));
        }
        // A namespace that cannot be listed may have a rival that is not known, like one that is not watched.
        let mut policy = catalog.policy.clone();
        if let Some(watched) = &mut policy.namespaces {
            watched.retain(|namespace| !catalog.unlisted.contains_key(namespace.as_str()));
        }
        Self {
            merge_target: merge_target.clone(),
            target,
            cluster,
            releasing,
            live: outage.cloned().map_or(Body::Unread, Body::Refused),
            feeds: catalog.sources_of(&own_name).into_iter().map(|source| catalog.feed(source)).collect(),
            merge_sources: catalog.active_sources().cloned().collect(),
            rivals,
            policy,
            account,
            refused_fragments: Vec::new(),
            pinned: rights::pinned_sources(catalog, merge_target),
            now: Timestamp::UNIX_EPOCH,
            parse_cache: ParseCache::default(),
        }
    }

    /// The sources of all feeds. An object that several MergeSources select comes once for each.
    pub fn sources(&self) -> impl Iterator<Item = &Source> + Clone {
        self.feeds.iter().flat_map(|feed| &feed.sources)
    }

    /// Whether sources can come from watches of which one lags behind another: for two kinds, or for each namespace.
    pub(crate) fn has_several_watches(&self) -> bool {
        let kinds: BTreeSet<_> = self.feeds.iter().map(|feed| feed.merge_source.source_kind()).collect();
        self.policy.namespaces.is_some() || kinds.len() > 1
    }

    /// The objects whose changes are left to a later plan.
    pub fn waiting(&self) -> BTreeSet<ObjectRef> {
        self.sources().filter(|source| source.is_waiting()).map(|source| source.id.clone()).collect()
    }

    /// Fetches from memory all that is still unread, apart from the target.
    pub fn fill(&mut self, read: impl Fn(&ObjectRef) -> Body) {
        for feed in &mut self.feeds {
            for source in feed.sources.iter_mut().filter(|source| source.needs_fetching()) {
                source.stage = read(&source.id).into();
            }
            if let Some((id, body @ Body::Unread)) = &mut feed.age_keys {
                *body = read(id);
            }
        }
    }

    /// The fragments that the status says the validator has rejected, for a plan that cannot run the validator.
    pub fn stored_rejections(&self) -> Vec<RefusedFragment> {
        let problems = self.merge_target.status.iter().flat_map(|status| &status.problems);
        let mut rejections = Vec::new();
        for stored in problems.filter(|problem| problem.reason == Reason::Validator) {
            let Some(name) = stored.source.as_ref().and_then(|source| Name::parse(source, "").ok()) else { continue };
            let problem = Diagnostic { detail: printable(&stored.message), ..Diagnostic::new(Reason::Validator, "") };
            for feed in &self.feeds {
                let object = ObjectRef { kind: feed.merge_source.source_kind(), name: name.clone() };
                for (key, value) in feed.source(&object).into_iter().flat_map(|source| feed.fragments(source)) {
                    if feed.merge_source.target_key(&name, key) == stored.key {
                        let (object, problem) = (object.clone(), problem.clone());
                        rejections.push(RefusedFragment { object, key: key.into(), value: value.clone(), problem });
                    }
                }
            }
        }
        rejections
    }

    /// Whether some MergeSource takes this key of a source. A namespace that is not known counts as not selected.
    pub(crate) fn is_routed(&self, source: &Source, key: &str) -> bool {
        self.merge_sources.iter().any(|merge_source| {
            name::matches(&merge_source.spec.source.data, key)
                && merge_source.source_kind() == source.id.kind
                && merge_source.selects(&source.labels)
                && merge_source.selects_namespace(&source.namespace_labels.clone().unwrap_or_default())
        })
    }

    /// The MergeTarget that the target's annotation names.
    pub fn annotated_owner(&self) -> Option<Name> {
        Name::parse(self.live.object()?.annotation(annotation::MANAGED_BY)?, "").ok()
    }

    /// If a MergeTarget in another cluster manages the target, its UID.
    pub(crate) fn remote_mark(&self) -> Option<&str> {
        self.live.object()?.annotation(annotation::MANAGED_REMOTELY)
    }

    /// Whether the status is about another cluster than the one that the MergeTarget now leads to.
    pub(crate) fn has_changed_cluster(&self) -> bool {
        let status = self.merge_target.status.as_ref();
        status.is_some_and(|status| status.target.is_some() && status.cluster != self.cluster)
    }

    /// Whether the MergeTarget has written a target, and the object that was read does not show that it is that one.
    pub fn lacks_own_mark(&self) -> bool {
        has_written(&self.merge_target) && self.annotated_owner() != Some(self.merge_target.name())
    }

    /// Why the target must be left alone, as one in the wrong cluster.
    pub(crate) fn cluster_conflict(&self) -> Option<Diagnostic> {
        let is_same_cluster = match self.remote_mark() {
            None => !self.merge_target.is_remote(),
            // A MergeTarget that comes from a file has no UID.
            Some(uid) => {
                self.merge_target.is_remote() && self.merge_target.metadata.uid.as_ref().is_none_or(|own| own == uid)
            }
        };
        let detail = if self.annotated_owner() == Some(self.merge_target.name()) && !is_same_cluster {
            "the target belongs to a MergeTarget of the same name in another cluster, or to an earlier one; if that is gone, \
             remove the target's annotation config.cmmc.k8s.cash.app/managed-by-merge-target"
        } else if self.has_changed_cluster() && self.lacks_own_mark() {
            "spec.kubeConfig, or its Secret, no longer leads to the cluster that has the merged target; put it back, \
             or delete the MergeTarget and create it again to merge in the new cluster"
        } else {
            return None;
        };
        Some(Diagnostic::new(Reason::Conflict, detail))
    }

    /// The other MergeTarget that has the target, if one does.
    ///
    /// Between two that have never written, there is none: the first write wins, and the other then sees its annotation.
    pub fn other_owner(&self) -> Option<Name> {
        let own_name = self.merge_target.name();
        if let Some(owner) = self.annotated_owner() {
            if owner == own_name {
                return None;
            }
            // A MergeTarget that cannot be seen from here may still exist.
            let is_out_of_sight =
                self.merge_target.is_remote() || self.remote_mark().is_some() || !self.policy.sees(&owner.namespace);
            if is_out_of_sight || self.rivals.iter().any(|rival| rival.name == owner) {
                return Some(owner);
            }
        }
        let goes_first =
            |rival: &&Rival| rival.has_written && (!has_written(&self.merge_target) || rival.name < own_name);
        self.rivals.iter().find(goes_first).map(|rival| rival.name.clone())
    }
}

fn invalid_target(cause: impl Display) -> Diagnostic {
    Diagnostic::new(Reason::InvalidSettings, format_args!("spec.target: {cause}"))
}
