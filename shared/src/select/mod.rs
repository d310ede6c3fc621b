//! From everything that is known about a cluster to the inputs of one plan.
//!
//! A [`Catalog`] has the resources and the *heads* of all objects. It says which objects a MergeTarget needs; whoever
//! can do I/O then fills their bodies into the [`Snapshot`].

mod claim;
mod cycle;
mod index;
mod policy;
mod rights;
mod snapshot;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use claim::{cluster_id, may_have_moved_unrecorded};
pub use index::Index;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
pub use policy::Policy;
pub(crate) use snapshot::Sifted;
pub use snapshot::{Body, Feed, Member, Refusal, Rival, Snapshot};

use crate::api::{
    Diagnostic, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Reason, annotation, label, last_manager,
};

#[derive(Clone, Default)]
pub struct Catalog {
    pub merge_targets: BTreeMap<Name, Arc<MergeTarget>>,
    pub merge_sources: BTreeMap<Name, Arc<MergeSource>>,
    pub objects: BTreeMap<ObjectRef, Head>,
    /// The labels of the namespaces that are known.
    pub namespaces: BTreeMap<Arc<str>, LabelSet>,
    pub policy: Policy,
    /// The watched namespaces that cannot be listed now, each with the cause. What is known of them may be old.
    pub unlisted: BTreeMap<Arc<str>, Diagnostic>,
    pub index: Index,
}

/// The little that is kept about every object, whatever its size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub version: Box<str>,
    pub labels: LabelSet,
    /// The field manager that last wrote it.
    pub manager: Option<Box<str>>,
    own_annotations: Option<Box<OwnAnnotations>>,
}

/// Our annotations on an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnAnnotations {
    pub managed_by: Option<Name>,
    pub has_ledger: bool,
    pub watched_by: Option<String>,
    pub status: Option<String>,
}

impl Head {
    pub fn of(meta: &ObjectMeta) -> Self {
        let get = |name| meta.annotations.as_ref()?.get(name);
        // Anyone may write these, so their size must not be theirs to choose.
        let bounded =
            |name| get(name).map(|value: &String| if value.len() > 32 << 10 { String::new() } else { value.clone() });
        let own_annotations = OwnAnnotations {
            managed_by: get(annotation::MANAGED_BY).and_then(|name| Name::parse(name, "").ok()),
            has_ledger: get(annotation::LEDGER).is_some(),
            watched_by: bounded(annotation::WATCHED_BY),
            status: bounded(annotation::STATUS),
        };
        Self {
            version: meta.resource_version.as_deref().unwrap_or_default().into(),
            labels: meta.labels.iter().flatten().collect(),
            manager: last_manager(meta).map(Into::into),
            own_annotations: (own_annotations != OwnAnnotations::default()).then(|| Box::new(own_annotations)),
        }
    }

    pub fn own_annotations(&self) -> &OwnAnnotations {
        static NONE: OwnAnnotations =
            OwnAnnotations { managed_by: None, has_ledger: false, watched_by: None, status: None };
        self.own_annotations.as_deref().unwrap_or(&NONE)
    }
}

impl Catalog {
    /// Whether a MergeSource selects an object. None if that depends on the labels of a namespace that is not known.
    pub fn selects(&self, merge_source: &MergeSource, id: &ObjectRef, labels: &LabelSet) -> Option<bool> {
        let spec = &merge_source.spec;
        if spec.undecodable.is_some()
            || id.kind != merge_source.source_kind()
            || !merge_source.selects(labels)
            || labels.get(label::CONTRACT).is_some()
        {
            Some(false)
        } else if spec.namespace_selector.is_empty() && spec.namespace_selector_expressions.is_empty() {
            Some(true)
        } else {
            self.namespaces.get(&id.name.namespace).map(|labels| merge_source.selects_namespace(labels))
        }
    }

    /// The MergeSources that are not being deleted.
    pub fn active_sources(&self) -> impl Iterator<Item = &Arc<MergeSource>> {
        self.merge_sources.values().filter(|source| source.is_active())
    }

    /// The MergeSources that name this MergeTarget, in merge order.
    pub fn sources_of(&self, merge_target: &Name) -> Vec<&Arc<MergeSource>> {
        let names_it = |source: &&Arc<MergeSource>| {
            source.spec.target.name.ends_with(&*merge_target.name)
                && source.merge_target().is_ok_and(|name| name == *merge_target)
        };
        let mut sources: Vec<_> = self.sources_for(merge_target).filter(|it| it.is_active()).filter(names_it).collect();
        sources.sort_by_key(|source| source.spec.order);
        sources
    }

    /// The objects that a MergeSource selects, without their bodies.
    pub fn feed(&self, merge_source: &Arc<MergeSource>) -> Feed {
        self.feed_of(merge_source, self.objects_for(merge_source))
    }

    /// The same among other objects, such as one that is not stored yet.
    pub fn feed_among(&self, merge_source: &Arc<MergeSource>, objects: &BTreeMap<ObjectRef, Head>) -> Feed {
        self.feed_of(merge_source, objects.iter())
    }

    fn feed_of<'a>(
        &self,
        merge_source: &Arc<MergeSource>,
        objects: impl Iterator<Item = (&'a ObjectRef, &'a Head)>,
    ) -> Feed {
        let mut feed = Feed {
            merge_source: merge_source.clone(),
            account: self.policy.account(&merge_source.name(), merge_source.spec.service_account_name.as_ref()),
            refusal: None,
            age_keys: merge_source.age_keys().map(|id| (id, Body::Unread)),
            has_key_service: self.policy.has_key_service,
            members: Vec::new(),
            unknown_namespaces: BTreeSet::new(),
            doubt: self.unlisted.get(&merge_source.name().namespace).cloned(),
        };
        for (id, head) in objects {
            match self.selects(merge_source, id, &head.labels) {
                Some(true) => feed.members.push(Member {
                    id: id.clone(),
                    labels: head.labels.clone(),
                    namespace_labels: self.namespaces.get(&id.name.namespace).cloned(),
                    excluded: None,
                    body: Body::Unread,
                    version: head.version.clone(),
                    cost: None,
                    unwrapped: None,
                    sifted: None,
                }),
                Some(false) => {}
                None => drop(feed.unknown_namespaces.insert(id.name.namespace.clone())),
            }
        }
        let merge_target = merge_source.merge_target().ok().and_then(|name| self.merge_targets.get(&name));
        self.apply_rights(merge_target.map(Arc::as_ref), &mut feed);
        if let Some(merge_target) = merge_target {
            self.bar_cycles(merge_target, &mut feed);
        }
        for member in feed.members.iter_mut().filter(|member| member.wants_body()) {
            if let Some(problem) = self.unlisted.get(&member.id.name.namespace) {
                member.body = Body::Refused(problem.clone());
            }
        }
        feed
    }

    /// The inputs of a MergeTarget's next plan, without any bodies.
    pub fn snapshot(&self, merge_target: &Arc<MergeTarget>) -> Snapshot {
        let is_deleted = merge_target.metadata.deletion_timestamp.is_some();
        let account = self.policy.account(&merge_target.name(), merge_target.spec.service_account_name.as_ref());
        let permit = |target: ObjectRef| match self.policy.forbids_target(merge_target, account.as_ref(), &target) {
            Some(cause) => Err(invalid_target(&cause)),
            None => Ok(target),
        };
        let named = merge_target.target().map_err(|error| invalid_target(&error)).and_then(permit);
        // A name with a typo in it releases nothing.
        let former = self.former_target(merge_target).filter(|_| is_deleted || named.is_ok());
        let releasing = is_deleted || former.is_some();
        let target = former.map_or(named, permit);
        let local = target.as_ref().ok().filter(|_| !merge_target.is_remote());
        let mut names = [merge_target.name()].into_iter().chain(local.map(|id| id.name.clone()));
        let unlisted = names.find_map(|name| self.unlisted.get(&name.namespace));
        // A rival in such a namespace may not be known, as in one that is not watched.
        let mut policy = self.policy.clone();
        policy.namespaces.iter_mut().for_each(|all| all.retain(|name| !self.unlisted.contains_key(name.as_str())));
        let reported_cluster = merge_target.status.as_ref().and_then(|status| status.cluster.clone());
        Snapshot {
            merge_target: merge_target.clone(),
            rivals: local.map(|target| self.rivals(merge_target, target)).unwrap_or_default(),
            cluster: merge_target.is_remote().then(|| reported_cluster.unwrap_or_default()),
            merge_sources: self.active_sources().cloned().collect(),
            policy,
            account,
            target,
            releasing,
            live: unlisted.cloned().map_or(Body::Unread, Body::Refused),
            refusals: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            pinned: self.pinned(merge_target),
            feeds: self.sources_of(&merge_target.name()).into_iter().map(|source| self.feed(source)).collect(),
        }
    }
}

fn invalid_target(detail: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Reason::InvalidSettings, format_args!("spec.target: {detail}"))
}
