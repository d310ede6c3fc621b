//! The inputs of one plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;

use super::Policy;
use crate::{
    api::{Diagnostic, LabelSet, MergeSource, MergeTarget, Name, Object, ObjectRef, Reason, SALT_KEY, Value, name},
    fragment::CheckResult,
    sops::{Keys, Unwrapped},
};

#[derive(Clone)]
pub struct Snapshot {
    pub merge_target: Arc<MergeTarget>,
    /// The object to plan for.
    pub target: Result<ObjectRef, Diagnostic>,
    /// The [other cluster](super::cluster_id) that has it. A catalog takes it for the one in the status.
    pub cluster: Option<String>,
    /// Whether that object is being given up: the MergeTarget is deleted, or names another.
    pub releasing: bool,
    pub live: Body,
    /// In merge order.
    pub feeds: Vec<Feed>,
    /// Every MergeSource, whichever MergeTarget it names.
    pub merge_sources: Vec<Arc<MergeSource>>,
    /// The other MergeTargets that name the object, or used to.
    pub rivals: Vec<Rival>,
    pub policy: Policy,
    /// The service account that touches the target. None is the controller.
    pub account: Option<Name>,
    pub refusals: Vec<Refusal>,
    /// The ConfigMap that each pin names, whether or not it exists.
    pub pinned: BTreeMap<Name, Member>,
    /// What has expired by this time is left out. A catalog has no clock, and sets the start of 1970.
    pub now: Timestamp,
}

/// A fragment with which the API server has refused the target. It is rejected for as long as it has this value.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub object: ObjectRef,
    pub key: String,
    pub value: Value,
    pub problem: Diagnostic,
}

/// Another MergeTarget with a claim on the same object.
#[derive(Clone, Debug)]
pub struct Rival {
    pub(super) name: Name,
    pub(super) has_written: bool,
}

/// A MergeSource and what it selects.
#[derive(Clone)]
pub struct Feed {
    pub merge_source: Arc<MergeSource>,
    /// The service account that reads for it. None is the controller.
    pub account: Option<Name>,
    /// Why it may not feed the MergeTarget at all.
    pub refusal: Option<Diagnostic>,
    /// The Secret with the keys that decrypt its fragments.
    pub age_keys: Option<(ObjectRef, Body)>,
    /// Whether sops's key service can be asked for what those do not open. None in a preview.
    pub has_key_service: Option<bool>,
    /// In merge order.
    pub members: Vec<Member>,
    /// Namespaces with objects that are selected or not depending on labels that are not known.
    pub unknown_namespaces: BTreeSet<Arc<str>>,
    /// Why it, or some of its members, may have changed unseen. Those keep their entries, and the others go on.
    pub doubt: Option<Diagnostic>,
}

/// A selected object.
#[derive(Clone)]
pub struct Member {
    pub id: ObjectRef,
    pub labels: LabelSet,
    pub namespace_labels: Option<LabelSet>,
    /// Why it is left out, whatever its content.
    pub excluded: Option<Diagnostic>,
    pub body: Body,
    /// Its resourceVersion.
    pub version: Box<str>,
    /// About how much memory it takes in a plan, once it is [sifted](crate::fragment).
    pub cost: Option<usize>,
    /// What the key service has answered for its fragments.
    pub unwrapped: Option<Arc<Unwrapped>>,
    /// If this is set, the body is its object, which may lack the text of rejected fragments.
    pub(crate) sifted: Option<Arc<Sifted>>,
}

/// An object with only what one feed needs of it, and the judgement of each fragment.
pub(crate) struct Sifted {
    pub object: Arc<Object>,
    /// By key. With each, whether its text was let go.
    pub check_results: Box<[(Box<str>, CheckResult, bool)]>,
    /// While some of its fragments are not judged yet, the version at which it was read.
    pub unfinished_since: Option<u128>,
}

impl Member {
    /// The same member with another content.
    pub fn with_body(&self, body: Body) -> Self {
        Self { body, cost: None, unwrapped: None, sifted: None, ..self.clone() }
    }

    /// Whether a plan needs a body that it does not have. What is not allowed is never read.
    pub fn wants_body(&self) -> bool {
        matches!(self.body, Body::Unread) && !self.is_outsider()
    }

    /// Whether the key service must be asked about it again.
    pub fn awaits_a_key(&self) -> bool {
        self.unwrapped.as_ref().is_some_and(|it| it.is_pending)
    }

    /// Whether its change is checked for a later plan.
    pub fn is_waiting(&self) -> bool {
        matches!(self.body, Body::Waiting)
    }

    /// Objects are checked in the order of their changes. A note that we write on one meanwhile does not count.
    pub fn change_order(&self) -> u128 {
        let since = self.sifted.as_ref().and_then(|sifted| sifted.unfinished_since);
        since.unwrap_or_else(|| self.version.parse().unwrap_or_default())
    }

    pub(crate) fn is_outsider(&self) -> bool {
        self.excluded.as_ref().is_some_and(|problem| problem.reason == Reason::NotAllowed)
    }

    /// Whether a plan has no memory for it.
    pub(crate) fn is_over_memory_limit(&self) -> bool {
        matches!(&self.body, Body::Refused(problem) if problem.reason == Reason::TooLarge)
    }

    pub(crate) fn check_result(&self, key: &str) -> Option<(&CheckResult, bool)> {
        let check_results = &self.sifted.as_ref()?.check_results;
        let (_, check_result, is_let_go) =
            &check_results[check_results.binary_search_by(|it| (*it.0).cmp(key)).ok()?];
        Some((check_result, *is_let_go))
    }

    pub(crate) fn has_dropped_text(&self) -> bool {
        self.is_over_memory_limit() || self.sifted.as_ref().is_some_and(|it| it.has_dropped_text())
    }
}

impl Sifted {
    pub fn has_dropped_text(&self) -> bool {
        self.check_results.iter().any(|(.., is_let_go)| *is_let_go)
    }
}

/// What reading an object gave. Whatever depends on an unread one is held.
#[derive(Clone, Debug)]
pub enum Body {
    Unread,
    Read(Arc<Object>),
    /// The API server says that there is no such object.
    Missing,
    /// A plan cannot have it: the account may not read it, it is out of reach, or no memory is left for it.
    Refused(Diagnostic),
    /// It has changed, and its namespace has had its share of checks for this plan. It keeps what it has in the target.
    Waiting,
}

impl Snapshot {
    /// Whether some MergeSource takes this key of a member. A namespace that is not known counts as not selected.
    pub(crate) fn is_routed(&self, member: &Member, key: &str) -> bool {
        self.merge_sources.iter().any(|source| {
            name::matches(&source.spec.source.data, key)
                && source.source_kind() == member.id.kind
                && source.selects(&member.labels)
                && source.selects_namespace(&member.namespace_labels.clone().unwrap_or_default())
        })
    }

    /// The objects whose changes are left to a later plan.
    pub fn waiting(&self) -> BTreeSet<ObjectRef> {
        let members = self.feeds.iter().flat_map(|feed| &feed.members);
        members.filter(|member| member.is_waiting()).map(|member| member.id.clone()).collect()
    }

    /// Fills in every body that is still unread, apart from the target's.
    pub fn fill(&mut self, read: impl Fn(&ObjectRef) -> Body) {
        for feed in &mut self.feeds {
            let members =
                feed.members.iter_mut().filter(|it| it.wants_body()).map(|member| (&member.id, &mut member.body));
            let bodies = members.chain(feed.age_keys.iter_mut().map(|(id, body)| (&*id, body)));
            bodies.filter(|(_, body)| matches!(body, Body::Unread)).for_each(|(id, body)| *body = read(id));
        }
    }
}

impl Body {
    pub fn object(&self) -> Option<&Object> {
        if let Self::Read(object) = self { Some(object) } else { None }
    }
}

impl Feed {
    /// Why it is not known what this feed gives, if it is not.
    pub fn uncertainty(&self) -> Option<Diagnostic> {
        let name = self.merge_source.name();
        if let Some(error) = &self.merge_source.spec.undecodable {
            return Some(Diagnostic::new(Reason::InvalidSettings, format_args!("MergeSource {name}: {error}")));
        }
        if let Some(namespace) = self.unknown_namespaces.first() {
            let detail =
                format_args!("MergeSource {name} needs the labels of namespace {namespace}, which cannot be read");
            return Some(Diagnostic::new(Reason::Incomplete, detail));
        }
        let members =
            self.members.iter().filter(|member| member.excluded.is_none()).map(|member| (&member.id, &member.body));
        let mut bodies = members.chain(self.age_keys.iter().map(|(id, body)| (id, body)));
        let (unread, _) = bodies.find(|(_, body)| matches!(body, Body::Unread))?;
        Some(Diagnostic::new(Reason::Incomplete, format_args!("{unread} could not be read")))
    }

    /// None if it does not decrypt.
    pub(crate) fn keys(&self) -> Option<Result<Keys, Diagnostic>> {
        self.merge_source.spec.decryption.as_ref()?;
        let keys = match &self.age_keys {
            None => Ok(Keys::default()),
            Some((id, Body::Read(secret))) => Keys::of(secret, &id.name.to_string()),
            Some((_, Body::Refused(problem))) => Err(problem.clone()),
            Some((id, Body::Missing)) => {
                Err(Diagnostic::new(Reason::Decryption, format_args!("Secret {} of age keys does not exist", id.name)))
            }
            Some((id, Body::Unread | Body::Waiting)) => {
                Err(Diagnostic::new(Reason::Incomplete, format_args!("{id} could not be read")))
            }
        };
        Some(keys.map(|keys| Keys { has_service: self.has_key_service, ..keys }))
    }

    /// Whether it could give something to this key, or to a key of this pattern.
    pub fn names(&self, key: &str) -> bool {
        let spec = &self.merge_source.spec;
        let unsure = spec.undecodable.is_some() && (spec.target.data.is_empty() || spec.target.data.contains("{key}"));
        self.refusal.is_none() && (unsure || name::overlap(&self.merge_source.target_pattern(), key))
    }

    /// The keys of a member that this takes, in order.
    pub fn fragments<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let data = member.body.object().into_iter().flat_map(|object| &object.data);
        data.filter(|(key, _)| *key != SALT_KEY && name::matches(&self.merge_source.spec.source.data, key))
            .map(|(key, value)| (key.as_str(), value))
    }
}
