//! What a write changes of each source's entries. The history records this, and the controller confirms what leaves.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::{
    api::{Kind, Name, Object, ObjectRef, annotation},
    format::Digest,
    ledger::{self, Owner, Record, Seal},
};

/// What a write would take out of a key. It is one of these:
///
/// - all entries of a fragment, or a single one;
/// - whatever is ours in a key that has no record;
/// - whatever `adopt` has just handed over.
///
/// A source also seems to be gone when one watch lags behind another, so the controller confirms each before it writes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeavingSource {
    pub(in crate::plan) key: String,
    /// None if no record says whose the key's entries are. The base, for what `adopt` has handed over.
    pub(in crate::plan) owner: Option<Owner>,
    /// Set if only this entry of the owner's is meant.
    pub(in crate::plan) entry: Option<Digest>,
}

impl LeavingSource {
    /// Whether this stands for whatever `adopt` has handed over in the key.
    pub(crate) fn is_handed_over(&self) -> bool {
        self.owner == Some(Owner::Base)
    }

    /// Whether each of `leaving` is known to be of one of `objects`.
    pub fn are_of<'a>(leaving: &BTreeSet<Self>, objects: impl IntoIterator<Item = &'a ObjectRef>) -> bool {
        let known: HashSet<_> = objects.into_iter().map(Owner::object_digest).collect();
        leaving.iter().all(|source| source.owner.and_then(Owner::object).is_some_and(|object| known.contains(&object)))
    }
}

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
    /// The same with those that are overridden or shadowed. None if the target does not show what these are.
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

    /// Its parts of the plan's digests: before the write, and after it.
    pub fn digests(&self) -> [u64; 2] {
        [&self.before, &self.after]
            .map(|side| digest(&self.key, side.written.iter().map(|&entry| SourceEntry { object: self.object, entry })))
    }
}

/// A digest of what each source has in each key. The parts add up to that of the whole, so a change of some sources
/// can be checked against the whole without knowing the others.
#[derive(Default)]
pub struct Digests(HashMap<(String, u64), u64>);

impl Digests {
    /// None if the ledger cannot be read.
    pub fn of(target: &Object) -> Option<Self> {
        let mut digests = Self::default();
        let Some(text) = target.annotation(annotation::LEDGER) else { return Some(digests) };
        let ledger = ledger::decode(text, Seal::of(target).as_ref()).ok()?.unwrap_or_default();
        for (key, record) in ledger.records() {
            for listed in SourceEntry::all_in(record) {
                let part = digests.0.entry((key.clone(), listed.object)).or_default();
                *part = part.wrapping_add(digest(key, std::iter::once(listed)));
            }
        }
        Some(digests)
    }

    pub fn total(&self) -> u64 {
        self.0.values().copied().fold(0, u64::wrapping_add)
    }

    /// The keys in which sources have entries, with repeats.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys().map(|(key, _)| key)
    }

    pub fn of_source(&self, key: &str, name: &Name) -> u64 {
        let object = SourceChange::object_digest(&ObjectRef { kind: Kind::ConfigMap, name: name.clone() });
        self.0.get(&(key.to_owned(), object)).copied().unwrap_or(0)
    }
}

/// The digests of an entry and of the object that gives it.
#[derive(Clone, Copy, PartialEq)]
pub struct SourceEntry {
    pub object: u64,
    pub entry: u64,
}

impl SourceEntry {
    pub fn all_in(record: &Record) -> impl Iterator<Item = Self> {
        record.sources().flat_map(|owned| {
            let object = owned.owner.object().map_or(0, number);
            owned.digests().map(move |entry| Self { object, entry: number(entry) })
        })
    }
}

/// The digest of all that sources have in these keys.
pub fn total_digest<'a>(records: impl Iterator<Item = (&'a String, &'a Record)>) -> u64 {
    records.map(|(key, record)| digest(key, SourceEntry::all_in(record))).fold(0, u64::wrapping_add)
}

/// A sum of one term for each entry. Its key, object and entry are digests already, and only need to be mixed.
fn digest(key: &str, entries: impl Iterator<Item = SourceEntry>) -> u64 {
    let key = number(Digest::of("key", key));
    let term = |SourceEntry { object, entry }| (entry ^ key).wrapping_mul(object | 1).rotate_left(32);
    entries.map(term).fold(0, u64::wrapping_add)
}

pub fn number(digest: Digest) -> u64 {
    u64::from_le_bytes(digest.0)
}
