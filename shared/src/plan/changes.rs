//! What a write changes of each source's entries, for the log and the history.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::{
    key::Inputs,
    outcome::{NextListing, Outcome},
    ownership::Ownership,
    route::Fragment,
    stored::StoredKey,
};
use crate::{
    api::{Kind, Name, Object, ObjectRef},
    format::{Digest, Entry, Format},
    ledger::{Ledger, Owner, Record},
    plan::admit::Decision,
};

/// How one object's entries in one key change. An object with entries that are overridden, or shadowed by the base,
/// has one in every plan, because the target does not show whether those have changed.
#[derive(Clone)]
pub struct SourceChange {
    pub key: String,
    /// The object's digest in the ledger.
    pub object: u64,
    /// The object and its MergeSource, unless it is gone.
    pub source: Option<(ObjectRef, Name)>,
    pub is_pinned: bool,
    pub before: SourceEntries,
    pub after: SourceEntries,
}

/// One object's entries in one key, at one time.
#[derive(Clone, Default)]
pub struct SourceEntries {
    /// A digest of each entry that it has in the target.
    pub written: Vec<u64>,
    /// The same with those that are overridden or shadowed. None if the target does not tell what these are.
    pub given: Option<Vec<u64>>,
    /// What it gives, as a fragment. None for a Secret, without history, and where that is not known.
    pub text: Option<String>,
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

    /// Whether the object's entries in the target change.
    pub fn changes_target(&self) -> bool {
        self.before.written != self.after.written
    }

    /// Whether the object is known to give something else than before.
    pub fn changes_fragment(&self) -> bool {
        self.before.given.is_some() && self.before.given != self.after.given
    }

    /// How many entries come, and how many go.
    pub fn counts(&self) -> (usize, usize) {
        crate::api::difference(&self.before.written, &self.after.written)
    }

    /// Its parts of [`super::Plan::digests`].
    pub fn digests(&self) -> [u64; 2] {
        let key = number(Digest::of("key", &self.key));
        [&self.before, &self.after].map(|side| sum(side.written.iter().map(|entry| term(key, self.object, *entry))))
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
            for (object, term) in record.iter().flat_map(|record| constraints(key, record)) {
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

fn sum(constraints: impl Iterator<Item = u64>) -> u64 {
    constraints.fold(0, u64::wrapping_add)
}

/// Each entry of a source that the record lists, with its object.
fn listed(record: &Record) -> impl Iterator<Item = (u64, u64)> {
    let objects = record.owners.iter().filter_map(|owned| Some((object_of(owned.owner)?, owned)));
    objects.flat_map(|(object, owned)| {
        owned.fingerprints.iter().map(move |fingerprint| (object, number(fingerprint.digest)))
    })
}

fn constraints(key: &str, record: &Record) -> impl Iterator<Item = (u64, u64)> {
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
    let total = |(key, record): (&String, &Record)| sum(constraints(key, record).map(|(_, term)| term));
    [sum(before().map(total)), sum(after.map(total))]
}

/// One fragment after the write.
struct Next<'e, 'a> {
    fragment: &'e Fragment<'a>,
    written: &'e [Entry],
    /// With the entries that are overridden or shadowed.
    given: &'e [Entry],
}

/// All that is known of one object's entries.
#[derive(Default)]
struct Found<'e, 'a> {
    fragment: Option<&'e Fragment<'a>>,
    /// What the ledger says that it has in the target, and what the target has of that.
    listed: Vec<u64>,
    live: Vec<&'e Entry>,
    /// What the ledger says of the entries that it gives and are not written.
    was_overridden: bool,
    was_shadowed: bool,
    written: Vec<&'e Entry>,
    given: Vec<&'e Entry>,
}

/// The objects of all that lies between the first difference and the last. Any other has the same entries on both sides.
fn touched(before: &[(u64, u64)], after: &[(u64, u64)]) -> HashSet<u64> {
    let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    [before, after].into_iter().flat_map(|all| &all[head..all.len() - tail]).map(|(object, _)| *object).collect()
}

impl Inputs<'_> {
    /// `decisions` have the entries that are written of each fragment.
    pub fn source_changes(&self, decisions: &[Decision]) -> Vec<SourceChange> {
        let Self { key, reader, ownership, .. } = self;
        let next = self.given.iter().zip(decisions).map(|(given, decision)| {
            let is_accepted = decision.problem.is_none();
            let entries = if is_accepted && key.stored.has_history { &given.entries } else { &decision.entries };
            Next { fragment: given.fragment, written: &decision.entries, given: entries }
        });
        compare(key.name, &key.stored, &reader.format, ownership, &next.collect::<Vec<_>>())
    }
}

/// The changes when a key is given up.
pub fn of_release(key: &str, stored: &StoredKey<'_>, format: &Format, ownership: &Ownership<'_>) -> Vec<SourceChange> {
    compare(key, stored, format, ownership, &[])
}

fn compare(
    key: &str,
    stored: &StoredKey<'_>,
    format: &Format,
    ownership: &Ownership<'_>,
    next: &[Next<'_, '_>],
) -> Vec<SourceChange> {
    let digests = |entries: &[&Entry]| entries.iter().map(|it| number(stored.salt.on(it.digest))).collect::<Vec<_>>();
    let text = |entries: &[&Entry]| match entries {
        _ if stored.is_secret || !stored.has_history => None,
        [] => Some(String::new()),
        _ => format.join(entries.iter().copied(), None).text().map(str::to_owned),
    };
    let mut changes = Vec::new();
    for (object, found) in by_object(stored, ownership, next) {
        let live = digests(&found.live);
        let had = if stored.current_record().is_some() { found.listed } else { live.clone() };
        let (written, given) = (digests(&found.written), digests(&found.given));
        let was_all_written = !found.was_overridden && !found.was_shadowed;
        if had == written && written == given && was_all_written {
            continue;
        }
        // Under new settings, the same entries have other digests.
        let is_whole = live == had || (ownership.record.is_none() && !ownership.damaged);
        let is_known = is_whole && live.is_empty() == had.is_empty() && !found.was_overridden;
        changes.push(SourceChange {
            key: key.into(),
            object,
            source: found.fragment.map(|it| (it.member.id.clone(), it.merge_source.clone())),
            is_pinned: found.fragment.is_some_and(|it| it.pin.is_some()),
            before: SourceEntries {
                given: was_all_written.then(|| had.clone()),
                written: had,
                text: if is_known { text(&found.live) } else { None },
            },
            after: SourceEntries { written, given: Some(given), text: text(&found.given) },
        });
    }
    changes
}

/// Leaves out most of the objects whose entries stay as they are.
fn by_object<'e, 'a>(
    stored: &StoredKey<'_>,
    ownership: &'e Ownership<'_>,
    next: &[Next<'e, 'a>],
) -> IndexMap<u64, Found<'e, 'a>> {
    let record = stored.current_record();
    let object = |next: &Next<'_, '_>| object_of(next.fragment.owner).unwrap_or_default();
    let unwritten = match record {
        Some(record) if stored.has_history => record.shadowed.as_slice(),
        _ => &[],
    };
    let unwritten: Vec<_> = unwritten.iter().filter_map(|owned| Some((object_of(owned.owner)?, owned))).collect();
    let touched = record.map(|record| {
        let coming = next.iter().flat_map(|next| {
            next.written.iter().map(move |entry| (object(next), number(stored.salt.on(entry.digest))))
        });
        let mut objects = touched(&listed(record).collect::<Vec<_>>(), &coming.collect::<Vec<_>>());
        objects.extend(next.iter().filter(|next| next.given.len() > next.written.len()).map(object));
        objects.extend(unwritten.iter().map(|(object, _)| *object));
        objects
    });
    let is_touched = |object: u64| touched.as_ref().is_none_or(|all| all.contains(&object));

    let mut objects = IndexMap::<u64, Found<'e, 'a>>::new();
    for next in next.iter().filter(|next| is_touched(object(next))) {
        let found = objects.entry(object(next)).or_default();
        found.fragment.get_or_insert(next.fragment);
        // One text cannot have an entry together with the one that overrides it.
        if found.given.len() > found.written.len() {
            let slots: HashSet<_> = next.written.iter().map(|entry| entry.slot).collect();
            found.given.retain(|entry| entry.layer.is_none() || !slots.contains(&entry.slot));
        }
        found.written.extend(next.written);
        found.given.extend(next.given);
    }
    for (object, entry) in record.into_iter().flat_map(listed).filter(|(object, _)| is_touched(*object)) {
        objects.entry(object).or_default().listed.push(entry);
    }
    // In the record's order, where one object has several fragments.
    let owners = record.iter().flat_map(|it| &it.owners).map(|it| it.owner).chain(ownership.ours.keys().copied());
    let owners = owners.filter_map(|owner| Some((object_of(owner)?, owner))).filter(|(object, _)| is_touched(*object));
    for (object, owner) in owners.collect::<IndexSet<_>>() {
        objects.entry(object).or_default().live.extend(ownership.of(owner));
    }
    if !unwritten.is_empty() {
        let base: HashSet<_> = ownership.base.iter().map(|entry| stored.salt.on(entry.digest)).collect();
        for (object, owned) in unwritten {
            let found = objects.entry(object).or_default();
            let is_shadowed = owned.fingerprints.iter().all(|fingerprint| base.contains(&fingerprint.digest));
            found.was_shadowed |= is_shadowed;
            found.was_overridden |= !is_shadowed;
        }
    }
    objects
}
