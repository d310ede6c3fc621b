//! Bounds what the sources of one MergeTarget can cost, however large and many they are.
//!
//! Each object is *sifted* once: its fragments are judged, and the text of a large rejected one is let go. The feeds are
//! then *rationed* to what one plan may take. A [`Shelf`] keeps the result until the object or the settings change.

mod shelf;

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use foldhash::HashMap;

pub use shelf::Shelf;

use crate::{
    api::MergeTarget,
    check::SourceFacts,
    name,
    object::Object,
    problem::{Fault, Reason},
    read::{Content, Encryption, Reader},
    select::{Body, Feed, Member, Sifted, Snapshot},
    sops::Needs,
};

/// About how much memory the fragments of one plan may take. A full target needs a third of it.
const BUDGET: usize = 16 << 20;
/// Once the fragments of one object take this much, its further ones are not parsed.
const MAX_OBJECT_COST: usize = BUDGET / 2;
/// A rejected text up to this size is kept. It tells which entries are its source's if the ledger is lost.
const SMALL: usize = 16 << 10;
/// For a fragment's route, verdict and note.
const FRAGMENT_COST: usize = 512;
const KEY_COST: usize = 64;
/// How many bytes of objects to read before they are sifted.
pub const BATCH: usize = 4 << 20;

/// Sifts the members that are read and not sifted yet, and then rations all.
pub fn sift(merge_target: Option<&MergeTarget>, feeds: &mut [Feed]) {
    let mut readers = BTreeMap::new();
    let feeds_a_secret = merge_target.is_some_and(|it| it.spec.target_kind == name::Kind::Secret);
    for feed in feeds.iter_mut().filter(|feed| feed.members.iter().any(is_raw)) {
        let (source, keys) = (feed.merge_source.clone(), feed.keys().map(Rc::new));
        let pattern = &source.spec.source.data;
        for member in feed.members.iter_mut().filter(|member| is_raw(member)) {
            let (mut object, mut judgements, mut cost) = (Object::default(), Vec::new(), 0);
            let (id, namespace_labels) = (&member.id, member.namespace_labels.as_ref());
            let data = member.body.object().into_iter().flat_map(|object| &object.data);
            for (key, value) in data.filter(|(key, _)| name::concerns(pattern, key)) {
                let mut is_needed = name::matches(pattern, key);
                cost += key.len() + if is_needed { FRAGMENT_COST } else { KEY_COST };
                let facts =
                    SourceFacts { object: &id.name, key, namespace_labels, feeds_a_secret, is_rewritten: false };
                let settings = merge_target.and_then(|it| it.settings(&source.target_key(&id.name, key)));
                if let Some((item, settings)) = settings.filter(|_| is_needed && member.barred.is_none())
                    && let Ok(reader) = &*readers.entry(item).or_insert_with(|| Reader::new(settings))
                    && reader.lacks(&facts).is_none()
                {
                    let encryption = keys.clone().map(|keys| {
                        Encryption::new(keys, member.unwrapped.clone(), Some(settings), &id.name.namespace)
                    });
                    let content = if cost > MAX_OBJECT_COST { Err(too_costly()) } else { Ok(value.clone()) };
                    let judgement = reader.read(&Content::new(content, encryption), &facts, None).judgement;
                    is_needed = judgement.fault.is_none() || value.len() <= SMALL;
                    cost += judgement.cost;
                    judgements.push((key.as_str().into(), judgement, !is_needed));
                }
                object.data.insert(key.clone(), if is_needed { value.clone() } else { "".into() });
            }
            let object = Arc::new(Object { kind: id.kind, ..object });
            // The cap lets even the largest object fit in a plan by itself.
            member.cost = Some((cost + object.size()).min(BUDGET * 3 / 4));
            member.body = Body::Read(object.clone());
            member.sifted = Some(Arc::new(Sifted { object, judgements: judgements.into() }));
        }
    }
    ration(feeds);
}

/// For the members that are still to be sifted, by their place in the feed, what the key service must unwrap.
pub fn needs(feed: &Feed) -> Vec<(usize, Vec<Needs>)> {
    let Some(Ok(keys)) = feed.keys() else { return Vec::new() };
    let members = feed.members.iter().enumerate().filter(|(_, it)| is_raw(it) && it.barred.is_none());
    let needs = |member| feed.fragments(member).filter_map(|(_, value)| keys.needs(value.text()?)).collect();
    members.map(|(index, member)| (index, needs(member))).collect()
}

fn too_costly() -> Fault {
    let detail = format_args!(
        "the keys before this one need the {} MiB of memory that one object has; move some to another",
        MAX_OBJECT_COST >> 20
    );
    Fault::new(Reason::TooLarge, detail)
}

/// The size of what there is to sift. None if there is nothing.
pub fn raw_bytes(feeds: &[Feed]) -> Option<usize> {
    let raw = feeds.iter().flat_map(|feed| &feed.members).filter(|member| is_raw(member));
    raw.filter_map(|member| member.body.object()).map(Object::size).reduce(|a, b| a + b)
}

fn is_raw(member: &Member) -> bool {
    member.sifted.is_none() && member.body.object().is_some()
}

/// About how much memory a plan of these feeds takes for them.
pub fn cost(feeds: &[Feed]) -> usize {
    let members = feeds.iter().flat_map(|feed| &feed.members);
    members.filter(|member| !member.is_crowded_out()).filter_map(|member| member.cost).sum()
}

/// Crowds out what does not fit. Each namespace gets the same share, and spends it on its smallest objects first.
pub fn ration(feeds: &mut [Feed]) {
    let members = feeds.iter_mut().flat_map(|feed| &mut feed.members);
    let mut members: Vec<_> = members.filter_map(|member| Some((member.cost?, 0, member))).collect();
    if members.iter().map(|(cost, ..)| cost).sum::<usize>() <= BUDGET {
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
        if total > BUDGET {
            crowd_out(member);
        }
    }
}

fn crowd_out(member: &mut Member) {
    let detail = format_args!(
        "the fragments for this target need more than the {} MiB of memory that one merge has, and this namespace is \
         over its share",
        BUDGET >> 20
    );
    (member.body, member.sifted) = (Body::Refused(Fault::new(Reason::TooLarge, detail)), None);
}

/// The snapshot with every member sifted, unless the rest are too small to matter.
pub(crate) fn completed(snapshot: &Snapshot) -> Option<Snapshot> {
    (raw_bytes(&snapshot.feeds)? > SMALL).then(|| {
        let mut snapshot = snapshot.clone();
        sift(Some(&snapshot.merge_target), &mut snapshot.feeds);
        snapshot
    })
}
