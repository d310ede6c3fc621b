//! Bounds what the sources of one MergeTarget can cost, however large and many they are.
//!
//! Each object is *sifted* once: its fragments are judged, and the text of a large rejected one is let go. The feeds are
//! then *rationed* to what one plan may take. A [`FragmentCache`] keeps the result until the object or the settings change.
//! A [`Budget`] says how much is sifted for one namespace at a time.

mod budget;
mod cache;
mod read;
pub mod revocation;

use std::{collections::BTreeMap, sync::Arc};

pub use budget::Budget;
pub use cache::FragmentCache;
use foldhash::HashMap;
pub(crate) use read::{CheckResult, Content, Encryption, Reader, Reading};

use crate::{
    api::{Diagnostic, MergeSource, MergeTarget, Object, Reason, Value, name},
    check::SourceFacts,
    format::MAX_PLAN_COST,
    select::{Body, Feed, Member, Sifted, Snapshot},
    sops::{Keys, Needs},
};

/// Once the fragments of one object take this much, its further ones are not parsed.
const MAX_OBJECT_COST: usize = MAX_PLAN_COST / 2;
/// A rejected text up to this size is kept. It tells which entries are its source's if the ledger is lost.
const SMALL: usize = 16 << 10;
/// For a fragment's route, verdict and note.
const FRAGMENT_COST: usize = 512;
const KEY_COST: usize = 64;
/// How many bytes of objects to read before they are sifted.
pub const BATCH: usize = 4 << 20;

/// Sifts the members that are read and not sifted yet, and then rations all.
pub fn parse_sources(merge_target: Option<&MergeTarget>, feeds: &mut [Feed]) {
    parse_within(merge_target, feeds, &mut Budget::unlimited());
}

/// The same as far as the budget goes. A member that it leaves unfinished stays raw, and a later call goes on with it.
///
/// The oldest change is first, so that an entry which moves within a namespace arrives before it leaves.
pub fn parse_within(merge_target: Option<&MergeTarget>, feeds: &mut [Feed], budget: &mut Budget) {
    let mut raw = Vec::new();
    for feed in feeds.iter_mut().filter(|feed| feed.members.iter().any(is_raw)) {
        let origin = Origin { source: feed.merge_source.clone(), keys: feed.keys().map(Arc::new) };
        raw.extend(feed.members.iter_mut().filter(|member| is_raw(member)).map(|member| (origin.clone(), member)));
    }
    raw.sort_by_key(|(_, member)| member.change_order());
    let mut sifter = Sifter { merge_target, readers: BTreeMap::new(), budget };
    for (origin, member) in raw {
        sifter.parse_sources(&origin, member);
    }
    limit_memory(feeds);
}

/// What the members of one feed have in common.
#[derive(Clone)]
struct Origin {
    source: Arc<MergeSource>,
    keys: Option<Arc<Result<Keys, Diagnostic>>>,
}

struct Sifter<'a> {
    merge_target: Option<&'a MergeTarget>,
    /// By item of `spec.data`.
    readers: BTreeMap<&'a str, Result<Reader<'a>, Diagnostic>>,
    budget: &'a mut Budget,
}

impl Sifter<'_> {
    fn parse_sources(&mut self, origin: &Origin, member: &mut Member) {
        let pattern = &origin.source.spec.source.data;
        let mut object = Object { kind: member.id.kind, ..Object::default() };
        let (mut check_results, mut cost, mut is_finished) = (Vec::new(), 0, true);
        let data = member.body.object().into_iter().flat_map(|object| &object.data);
        for (key, value) in data.filter(|(key, _)| name::concerns(pattern, key)) {
            let is_fragment = name::matches(pattern, key);
            cost += key.len() + if is_fragment { FRAGMENT_COST } else { KEY_COST };
            let judged = match member.check_result(key) {
                Some((check_result, is_let_go)) => Some((check_result.clone(), is_let_go)),
                None if !is_fragment || member.excluded.is_some() => None,
                None if self.budget.is_spent_for(member) => {
                    is_finished = false;
                    None
                }
                None => {
                    let stored = if cost > MAX_OBJECT_COST { Err(too_costly()) } else { Ok(value.clone()) };
                    self.judge(origin, member, key, stored).map(|check_result| {
                        let is_let_go = check_result.problem.is_some() && value.len() > SMALL;
                        (check_result, is_let_go)
                    })
                }
            };
            let mut is_needed = is_fragment;
            if let Some((check_result, is_let_go)) = judged {
                is_needed = !is_let_go;
                cost += check_result.cost;
                check_results.push((key.as_str().into(), check_result, is_let_go));
            }
            object.data.insert(key.clone(), if is_needed { value.clone() } else { "".into() });
        }
        let object = Arc::new(object);
        let unfinished_since = if is_finished { None } else { Some(member.change_order()) };
        member.cost = Some(if is_finished { cost + object.size() } else { 0 });
        member.body = Body::Read(object.clone());
        member.sifted = Some(Arc::new(Sifted { object, check_results: check_results.into(), unfinished_since }));
    }

    /// None if the key has no usable settings, or they need what is not known. The plan says so.
    fn judge(
        &mut self,
        origin: &Origin,
        member: &Member,
        key: &str,
        stored: Result<Value, Diagnostic>,
    ) -> Option<CheckResult> {
        let (merge_target, name) = (self.merge_target?, &member.id.name);
        let (item, settings) = merge_target.settings(&origin.source.target_key(name, key))?;
        let reader = self.readers.entry(item).or_insert_with(|| Reader::new(settings)).as_ref().ok()?;
        let facts = SourceFacts {
            object: name,
            key,
            namespace_labels: member.namespace_labels.as_ref(),
            feeds_a_secret: merge_target.spec.target_kind == crate::api::Kind::Secret,
            is_rewritten: false,
        };
        if reader.lacks(&facts).is_some() {
            return None;
        }
        let encrypted = |keys| Encryption::new(keys, member.unwrapped.clone(), Some(settings), &name.namespace);
        let content = Content::new(stored, origin.keys.clone().map(encrypted));
        let check_result = reader.read(&content, &facts, None).check_result;
        self.budget.spend(member, check_result.work);
        Some(check_result)
    }
}

/// For the members that are still to be sifted, by their place in the feed, what the key service must unwrap.
pub fn needs(feed: &Feed) -> Vec<(usize, Vec<Needs>)> {
    let Some(Ok(keys)) = feed.keys() else { return Vec::new() };
    let members = feed.members.iter().enumerate().filter(|(_, it)| is_raw(it) && it.excluded.is_none());
    let needs = |member| feed.fragments(member).filter_map(|(_, value)| keys.needs(value.text()?)).collect();
    members.map(|(index, member)| (index, needs(member))).collect()
}

fn too_costly() -> Diagnostic {
    let detail = format_args!(
        "the keys before this one need the {} MiB of memory that one object has; move some to another",
        MAX_OBJECT_COST >> 20
    );
    Diagnostic::new(Reason::TooLarge, detail)
}

/// The size of what there is to sift. None if there is nothing.
pub fn unparsed_bytes(feeds: &[Feed]) -> Option<usize> {
    let raw = feeds.iter().flat_map(|feed| &feed.members).filter(|member| is_raw(member));
    raw.filter_map(|member| member.body.object()).map(Object::size).reduce(|a, b| a + b)
}

fn is_raw(member: &Member) -> bool {
    member.body.object().is_some() && member.sifted.as_ref().is_none_or(|sifted| sifted.unfinished_since.is_some())
}

/// About how much memory a plan of these feeds takes for them.
pub fn cost(feeds: &[Feed]) -> usize {
    let members = feeds.iter().flat_map(|feed| &feed.members);
    members.filter(|member| !member.is_over_memory_limit()).filter_map(|member| member.cost).sum()
}

/// Crowds out what does not fit. Each namespace gets the same share, and spends it on its smallest objects first.
pub fn limit_memory(feeds: &mut [Feed]) {
    let members = feeds.iter_mut().flat_map(|feed| &mut feed.members);
    let mut members: Vec<_> = members.filter_map(|member| Some((member.cost?, 0, member))).collect();
    if members.iter().map(|(cost, ..)| cost).sum::<usize>() <= MAX_PLAN_COST {
        return;
    }
    members.sort_by_key(|(cost, ..)| *cost);
    let mut spent = HashMap::<_, usize>::default();
    for (cost, share, member) in &mut members {
        let spent = spent.entry(member.id.name.namespace.clone()).or_default();
        *spent += *cost;
        *share = *spent;
    }
    members.sort_by_key(|(_, share, _)| *share);
    let mut total = 0;
    for (cost, _, member) in members {
        total += cost;
        if total > MAX_PLAN_COST {
            crowd_out(member);
        }
    }
}

fn crowd_out(member: &mut Member) {
    let detail = format_args!(
        "the fragments for this target need more than the {} MiB of memory that one merge has, and this namespace is \
         over its share",
        MAX_PLAN_COST >> 20
    );
    (member.body, member.sifted) = (Body::Refused(Diagnostic::new(Reason::TooLarge, detail)), None);
}

/// The snapshot with every member sifted, unless the rest are too small to matter.
pub(crate) fn completed(snapshot: &Snapshot) -> Option<Snapshot> {
    (unparsed_bytes(&snapshot.feeds)? > SMALL).then(|| {
        let mut snapshot = snapshot.clone();
        parse_sources(Some(&snapshot.merge_target), &mut snapshot.feeds);
        snapshot
    })
}
