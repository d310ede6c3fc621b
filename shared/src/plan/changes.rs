//! What a write changes of each source's entries, for the log and the history.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::{
    outcome::{NextListing, Outcome},
    ownership::Ownership,
    route::Fragment,
    stored::StoredKey,
};
use crate::{
    digest::Digest,
    entry::Entry,
    ledger::{Ledger, Owner, Record},
    name::{Kind, Name, ObjectRef},
    object::Object,
    strategy::Format,
};

/// How one object's entries in one key change. Each pair is what there is before the write, and after it.
#[derive(Clone)]
pub struct SourceChange {
    pub key: String,
    /// The object's digest in the ledger.
    pub object: u64,
    /// The object and its MergeSource, unless it is gone.
    pub source: Option<(ObjectRef, Name)>,
    pub is_pinned: bool,
    /// A digest of each entry.
    pub entries: [Vec<u64>; 2],
    /// None for a Secret, without history, and where the target does not have all that the ledger lists.
    pub texts: [Option<String>; 2],
}

/// Shows no content.
impl std::fmt::Debug for SourceChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {:?} {:?}", self.key, self.source, self.counts())
    }
}

impl SourceChange {
    pub fn object_digest(id: &ObjectRef) -> u64 {
        number(Owner::object_digest(id))
    }

    /// How many entries come, and how many go.
    pub fn counts(&self) -> (usize, usize) {
        crate::count::difference(&self.entries[0], &self.entries[1])
    }

    /// Its parts of [`super::Plan::digests`].
    pub fn digests(&self) -> [u64; 2] {
        let key = number(Digest::of("key", &self.key));
        self.entries.each_ref().map(|entries| sum(entries.iter().map(|entry| term(key, self.object, *entry))))
    }
}

/// A digest of what each source has in each key. The parts add up to that of the whole, so a change of some sources
/// can be checked against the whole without knowing the others.
#[derive(Default)]
pub struct Digests(HashMap<(String, u64), u64>);

impl Digests {
    /// None if the ledger cannot be read.
    pub fn of(target: &Object) -> Option<Self> {
        let (ledger, mut digests) = (Ledger::of(target).ok()?.unwrap_or_default(), Self::default());
        for (key, record) in &ledger.keys {
            for (object, term) in record.iter().flat_map(|record| terms(key, record)) {
                let part = digests.0.entry((key.clone(), object)).or_default();
                *part = part.wrapping_add(term);
            }
        }
        Some(digests)
    }

    pub fn total(&self) -> u64 {
        sum(self.0.values().copied())
    }

    pub fn of_source(&self, key: &str, name: &Name) -> u64 {
        let object = SourceChange::object_digest(&ObjectRef { kind: Kind::ConfigMap, name: name.clone() });
        self.0.get(&(key.to_owned(), object)).copied().unwrap_or(0)
    }
}

fn number(digest: Digest) -> u64 {
    u64::from_le_bytes(digest.0)
}

/// The three are digests already, and only need to be mixed.
fn term(key: u64, object: u64, entry: u64) -> u64 {
    (entry ^ key).wrapping_mul(object | 1).rotate_left(32)
}

fn sum(terms: impl Iterator<Item = u64>) -> u64 {
    terms.fold(0, u64::wrapping_add)
}

/// Each entry of a source that the record lists, with its object.
fn listed(record: &Record) -> impl Iterator<Item = (u64, u64)> {
    let objects = record.stakes.iter().filter_map(|stake| Some((object_of(stake.owner)?, stake)));
    objects.flat_map(|(object, stake)| stake.marks.iter().map(move |mark| (object, number(mark.digest))))
}

fn terms(key: &str, record: &Record) -> impl Iterator<Item = (u64, u64)> {
    let key = number(Digest::of("key", key));
    listed(record).map(move |(object, entry)| (object, term(key, object, entry)))
}

fn object_of(owner: Owner) -> Option<u64> {
    if let Owner::Source { object, .. } = owner { Some(number(object)) } else { None }
}

pub fn totals(ledger: Option<&Ledger>, outcomes: &BTreeMap<String, Outcome>) -> [u64; 2] {
    let before = || ledger.iter().flat_map(|it| &it.keys).filter_map(|(key, record)| Some((key, record.as_ref()?)));
    let planned = outcomes.iter().filter_map(|(key, outcome)| match &outcome.listing {
        NextListing::Recorded(record) => Some((key, record)),
        _ => None,
    });
    let after = before().filter(|(key, _)| !outcomes.contains_key(*key)).chain(planned);
    let total = |(key, record): (&String, &Record)| sum(terms(key, record).map(|(_, term)| term));
    [sum(before().map(total)), sum(after.map(total))]
}

#[derive(Default)]
struct Sides<'e, 'a> {
    fragment: Option<&'e Fragment<'a>>,
    listed: Vec<u64>,
    entries: [Vec<&'e Entry>; 2],
}

/// The objects of all that lies between the first difference and the last. Any other has the same entries on both sides.
fn touched(before: &[(u64, u64)], after: &[(u64, u64)]) -> HashSet<u64> {
    let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    [before, after].into_iter().flat_map(|all| &all[head..all.len() - tail]).map(|(object, _)| *object).collect()
}

/// `next` has each fragment with the entries that it will have.
pub fn find<'e, 'a: 'e>(
    key: &str,
    stored: &StoredKey<'_>,
    format: &Format,
    ownership: &'e Ownership<'_>,
    next: impl IntoIterator<Item = (&'e Fragment<'a>, &'e [Entry]), IntoIter: Clone>,
) -> Vec<SourceChange> {
    let (record, next) = (stored.current_record(), next.into_iter());
    let coming = next.clone().flat_map(|(fragment, entries)| {
        let object = object_of(fragment.owner).unwrap_or_default();
        entries.iter().map(move |entry| (object, number(stored.salt.on(entry.digest))))
    });
    let touched = record.map(|record| touched(&listed(record).collect::<Vec<_>>(), &coming.collect::<Vec<_>>()));
    let is_touched = |object: u64| touched.as_ref().is_none_or(|all| all.contains(&object));

    let mut objects = IndexMap::<u64, Sides<'e, 'a>>::new();
    for (fragment, entries) in next.filter(|(it, _)| is_touched(object_of(it.owner).unwrap_or_default())) {
        let sides = objects.entry(object_of(fragment.owner).unwrap_or_default()).or_default();
        sides.fragment.get_or_insert(fragment);
        sides.entries[1].extend(entries);
    }
    for (object, entry) in record.into_iter().flat_map(listed).filter(|(object, _)| is_touched(*object)) {
        objects.entry(object).or_default().listed.push(entry);
    }
    // In the record's order, where one object has several fragments.
    let owners = record.iter().flat_map(|it| &it.stakes).map(|it| it.owner).chain(ownership.ours.keys().copied());
    let owners = owners.filter_map(|owner| Some((object_of(owner).filter(|it| is_touched(*it))?, owner)));
    for (object, owner) in owners.collect::<IndexSet<_>>() {
        objects.entry(object).or_default().entries[0].extend(ownership.of(owner));
    }

    let digests = |entries: &[&Entry]| entries.iter().map(|it| number(stored.salt.on(it.digest))).collect::<Vec<_>>();
    let change = |(object, Sides { fragment, listed, entries }): (u64, Sides<'_, '_>)| {
        let after = digests(&entries[1]);
        let before = if record.is_some() { listed } else { digests(&entries[0]) };
        (before != after).then(|| {
            let is_whole = digests(&entries[0]) == before || (ownership.record.is_none() && !ownership.damaged);
            let text = |entries: &[&Entry]| match entries {
                _ if stored.is_secret || !stored.has_history => None,
                [] => Some(String::new()),
                _ => format.write(entries, None).text().map(str::to_owned),
            };
            SourceChange {
                key: key.into(),
                object,
                source: fragment.map(|it| (it.member.id.clone(), it.merge_source.clone())),
                is_pinned: fragment.is_some_and(|it| it.pin.is_some()),
                texts: [
                    text(&entries[0]).filter(|_| is_whole && entries[0].is_empty() == before.is_empty()),
                    text(&entries[1]),
                ],
                entries: [before, after],
            }
        })
    };
    objects.into_iter().filter_map(change).collect()
}
