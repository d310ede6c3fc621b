//! From selected objects to each key's fragments, in merge order.

use std::{
    borrow::Cow,
    collections::{BTreeMap, hash_map::Entry},
    sync::Arc,
};

use foldhash::HashMap;

use super::{Usage, Verdict};
use crate::{
    api::{Diagnostic, MergeTarget, Name, ObjectRef, Pin, Reason, State, Value, name, shorten},
    check::SourceFacts,
    fragment::{CheckResult, Content, Encryption},
    ledger::{Ledger, Owner, Record},
    select::{Body, Feed, Member, Snapshot},
};

/// How many guesses at a misspelled key one object gets.
const MAX_SLIPS: usize = 1000;

/// For each key, where each owner's fragment is among that key's.
type Seen = HashMap<String, HashMap<Owner, usize>>;

/// One key of one selected object.
#[derive(Clone)]
pub struct Fragment<'a> {
    pub merge_target: &'a MergeTarget,
    pub merge_source: Name,
    /// That of the MergeSource.
    pub order: i32,
    pub member: Cow<'a, Member>,
    /// The key that it asks for.
    pub key: String,
    pub source_key: Cow<'a, str>,
    pub owner: Owner,
    pub content: Content,
    /// How it was judged when it was sifted.
    pub known: Option<&'a CheckResult>,
    /// Whether what is wrong with it must be told without details.
    pub is_withheld: bool,
    /// If the pin has a text, that is the content.
    pub pin: Option<&'a Pin>,
}

#[derive(Default)]
pub struct Routes<'a> {
    pub keys: BTreeMap<String, Arc<Vec<Fragment<'a>>>>,
    /// Objects that could not be read, under a pattern, so that it is not known which keys they have.
    pub unreadable: Vec<Fragment<'a>>,
    /// The verdicts on what reaches no key.
    pub strays: Vec<Verdict>,
    /// About the pins that do nothing, each with its key.
    pub warnings: Vec<(String, Diagnostic)>,
}

impl Fragment<'_> {
    pub fn verdict(&self, key: &str, state: State, problem: Option<Diagnostic>) -> Verdict {
        Verdict {
            // A template can make far more than a key may have.
            key: shorten(key, 253),
            merge_source: self.merge_source.clone(),
            object: self.member.id.clone(),
            source_key: self.source_key.to_string(),
            state,
            problem,
            remark: self.pin.map(Pin::remark),
            is_pinned: self.pin.is_some(),
            shadowed: 0,
            warnings: Vec::new(),
            bytes: self.known.map_or_else(|| self.content.bytes(), |known| known.bytes),
            usage: Usage::default(),
        }
    }

    pub fn source(&self) -> SourceFacts<'_> {
        let Member { id, namespace_labels, .. } = &*self.member;
        let feeds_a_secret = self.merge_target.spec.target_kind == crate::api::Kind::Secret;
        SourceFacts {
            object: &id.name,
            key: &self.source_key,
            namespace_labels: namespace_labels.as_ref(),
            feeds_a_secret,
            is_rewritten: self.pin.is_some_and(|pin| pin.undoes.is_some()),
        }
    }

    /// A fault that came from looking at it, as it may be told.
    pub fn redact(&self, problem: Diagnostic) -> Diagnostic {
        match self.pin {
            // Its line is not one of the source's.
            Some(_) if !self.is_frozen() => problem.about(problem.reason, "the text that is pinned in its place"),
            _ if self.is_withheld => problem.withheld(),
            _ => problem,
        }
    }

    /// Whether it keeps just what it has in the target: a pin says so, or its change waits to be checked.
    pub fn is_frozen(&self) -> bool {
        self.pin.map_or(self.member.is_waiting(), |pin| pin.text.is_none())
    }

    pub fn how_to_adopt(&self) -> String {
        let (merge_target, source) = (self.merge_target.name(), &self.member.id.name);
        format!("the target's owner hands that over with `kubectl cmmc adopt {merge_target} --source {source}`")
    }

    /// Its place in merge order, among those of other objects.
    pub fn rank(&self) -> (i32, Name, ObjectRef) {
        (self.order, self.merge_source.clone(), self.member.id.clone())
    }

    /// Whether it is rejected although nothing is known to be wrong with its text, so that it keeps its entries.
    pub fn always_keeps_entries(&self) -> bool {
        self.is_frozen()
            || self.never_holds_key()
            || self.content.clear().is_err_and(|problem| problem.reason == Reason::Forbidden)
    }

    /// Whether its key goes on, whatever `onInvalid` says: it is misspelled, refused by a policy, or not read.
    pub fn never_holds_key(&self) -> bool {
        let is_such =
            |problem: &Diagnostic| matches!(problem.reason, Reason::UnknownKey | Reason::Refused | Reason::Incomplete);
        self.member.is_over_memory_limit() || self.content.clear().is_err_and(is_such)
    }
}

impl<'a> Routes<'a> {
    pub fn of(snapshot: &'a Snapshot, ledger: Option<&Ledger>) -> Self {
        let mut routes = Self::default();
        let (mut seen, mut fragments) = (Seen::default(), Vec::new());
        let mut left_out = Vec::new();
        let refusals: HashMap<_, _> = snapshot.refusals.iter().map(|it| ((&it.object, it.key.as_str()), it)).collect();
        for feed in &snapshot.feeds {
            let merge_source = feed.merge_source.name();
            let keys = feed.keys().map(Arc::new);
            let is_withheld = feed.merge_source.is_secret() && !snapshot.policy.shows_secrets;
            for member in feed.members.iter().filter(|member| !matches!(member.body, Body::Missing)) {
                let fragment = |source_key: Cow<'a, str>, value| {
                    let key = feed.merge_source.target_key(&member.id.name, &source_key);
                    let encryption = keys.clone().map(|keys| {
                        let settings = snapshot.merge_target.settings(&key);
                        Encryption::new(
                            keys,
                            member.unwrapped.clone(),
                            settings.map(|(_, it)| it),
                            &member.id.name.namespace,
                        )
                    });
                    let content = Content::new(value, encryption);
                    let owner = Owner::source(&member.id, &source_key);
                    Fragment {
                        merge_target: &snapshot.merge_target,
                        merge_source: merge_source.clone(),
                        order: feed.merge_source.spec.order,
                        member: Cow::Borrowed(member),
                        key,
                        pin: None,
                        source_key,
                        owner,
                        content,
                        known: None,
                        is_withheld,
                    }
                };
                let wanted = feed.merge_source.spec.source.data.as_str();
                let given = |(key, value): (&'a str, &Value)| match (
                    member.check_result(key),
                    refusals.get(&(&member.id, key)),
                ) {
                    (Some((known @ CheckResult { problem: Some(problem), .. }, true)), _) => {
                        Fragment { known: Some(known), ..fragment(key.into(), Err(problem.clone())) }
                    }
                    (_, Some(refusal)) if refusal.value == *value => fragment(key.into(), Err(refusal.problem.clone())),
                    (known, _) => {
                        Fragment { known: known.map(|(it, _)| it), ..fragment(key.into(), Ok(value.clone())) }
                    }
                };
                fragments.extend(feed.fragments(member).map(given));
                let mut warnings = Vec::new();
                for (meant, problem) in slips(snapshot, feed, member) {
                    let stand_in = fragment(meant.into(), Err(problem.clone()));
                    let record = ledger.and_then(|ledger| ledger.keys.get(&stand_in.key)?.as_ref());
                    if record.is_some_and(|record| record.owners.iter().any(|it| it.owner == stand_in.owner)) {
                        fragments.push(stand_in);
                    } else if warnings.is_empty() && !name::is_pattern(wanted) {
                        warnings.push(Diagnostic { reason: Reason::NoEffect, ..problem });
                    }
                }
                fragments.sort_by(|a, b| a.source_key.cmp(&b.source_key));
                match (&member.body, &member.excluded) {
                    (Body::Read(_), _) if fragments.is_empty() => {
                        let absent = fragment(wanted.into(), Err(Diagnostic::new(Reason::UnknownKey, "")));
                        routes.strays.push(Verdict { warnings, ..absent.verdict(&absent.key, State::NoKey, None) });
                    }
                    (Body::Unread | Body::Refused(_), Some(problem)) | (Body::Refused(problem), None) => {
                        fragments.push(fragment(wanted.into(), Err(problem.clone())));
                    }
                    (Body::Waiting, _) => {
                        fragments
                            .push(fragment(wanted.into(), Err(Diagnostic::new(Reason::Incomplete, "not checked yet"))));
                    }
                    _ => {}
                }
                for fragment in fragments.drain(..) {
                    match member.excluded.clone().or_else(|| unknown_key(snapshot, &fragment)) {
                        Some(problem) => {
                            left_out.push((
                                fragment.owner,
                                fragment.verdict(&fragment.key, State::Rejected, Some(problem)),
                            ));
                        }
                        None if name::is_pattern(&fragment.source_key) => routes.unreadable.push(fragment),
                        None => routes.add(fragment, &mut seen),
                    }
                }
            }
        }
        // What one MergeSource may not give, another may.
        let is_new = |(owner, verdict): &(Owner, Verdict)| {
            seen.entry(verdict.key.clone()).or_default().insert(*owner, 0).is_none()
        };
        routes.strays.extend(left_out.into_iter().filter(is_new).map(|(_, verdict)| verdict));
        routes.pin(snapshot, ledger);
        routes
    }

    /// An object that two MergeSources route to one key counts once, for the first that can read it.
    fn add(&mut self, fragment: Fragment<'a>, seen: &mut Seen) {
        if !seen.contains_key(&fragment.key) {
            seen.insert(fragment.key.clone(), HashMap::default());
            self.keys.insert(fragment.key.clone(), Arc::default());
        }
        let Some((fragments, seen)) = self.keys.get_mut(&fragment.key).zip(seen.get_mut(&fragment.key)) else { return };
        let fragments = Arc::make_mut(fragments);
        match seen.entry(fragment.owner) {
            Entry::Vacant(place) => {
                place.insert(fragments.len());
                fragments.push(fragment);
            }
            Entry::Occupied(place)
                if fragments[*place.get()].content.clear().is_err() && fragment.content.clear().is_ok() =>
            {
                fragments[*place.get()] = fragment;
            }
            Entry::Occupied(_) => {}
        }
    }

    /// The fragments of a key, with a stand-in for each that the ledger has from an object that cannot be read.
    pub fn fragments(&self, key: &str, record: Option<&Record>) -> Arc<Vec<Fragment<'a>>> {
        let routed = self.keys.get(key).cloned().unwrap_or_default();
        if self.unreadable.is_empty() {
            return routed;
        }
        let mut fragments = routed.to_vec();
        let owners = record.map_or(&[][..], |record| &record.owners);
        for unreadable in self.unreadable.iter().filter(|fragment| name::matches(&fragment.key, key)) {
            if fragments.iter().any(|it| it.pin.is_some() && it.member.id == unreadable.member.id) {
                continue;
            }
            let digest = Owner::object_digest(&unreadable.member.id);
            for owned in
                owners.iter().filter(|owned| matches!(owned.owner, Owner::Source { object, .. } if object == digest))
            {
                if fragments.iter().all(|fragment| fragment.owner != owned.owner) {
                    fragments.push(Fragment { owner: owned.owner, ..unreadable.clone() });
                }
            }
        }
        fragments.sort_by_cached_key(Fragment::rank);
        fragments.into()
    }

    /// The verdicts when nothing can be planned.
    pub fn all_held(self) -> Vec<Verdict> {
        let routed = self
            .keys
            .iter()
            .flat_map(|(key, fragments)| fragments.iter().map(|each| each.verdict(key, State::Held, None)));
        routed.chain(self.strays).collect()
    }
}

/// The keys that a feed would take and a member lacks, while it has a nearly equal one that nothing takes.
fn slips(snapshot: &Snapshot, feed: &Feed, member: &Member) -> Vec<(String, Diagnostic)> {
    let Some(object) = member.body.object().filter(|_| member.excluded.is_none()) else { return Vec::new() };
    let wanted = &feed.merge_source.spec.source.data;
    let untaken = object.data.keys().filter(|typed| !name::matches(wanted, typed));
    let pairs = untaken.flat_map(|typed| name::intended(wanted, typed).map(move |meant| (typed, meant)));
    let slip = |(typed, meant): (&String, String)| {
        let detail = format_args!(
            "the object lacks the key {meant:?} and has {typed:?}, which no MergeSource takes; rename it, or remove it"
        );
        let problem = Diagnostic::new(Reason::UnknownKey, detail);
        (meant, problem)
    };
    let missing = pairs.filter(|(_, meant)| !object.data.contains_key(meant)).take(MAX_SLIPS);
    missing.filter(|(typed, _)| !snapshot.is_routed(member, typed)).map(slip).collect()
}

fn unknown_key(snapshot: &Snapshot, fragment: &Fragment<'_>) -> Option<Diagnostic> {
    let (merge_target, key) = (&snapshot.merge_target, &*fragment.key);
    let shown = || shorten(key, 100);
    let detail = if name::is_pattern(&fragment.source_key) || merge_target.spec.undecodable.is_some() {
        return None;
    } else if !name::is_valid_key(key) {
        format!("MergeSource {} makes the key {:?}, which Kubernetes would refuse", fragment.merge_source, shown())
    } else if merge_target.settings(key).is_none() {
        format!("MergeTarget {} has no key {:?} in spec.data", merge_target.name(), shown())
    } else {
        return None;
    };
    Some(Diagnostic::new(Reason::UnknownKey, detail))
}
