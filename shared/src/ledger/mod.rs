//! The ledger records, for each key of a target, how its value was cut into entries and whose each entry is.
//!
//! It is one annotation, which is written together with the data, and the MergeTarget's status has a copy. It has
//! digests and lengths, and never content or UIDs. [`recover`] applies it to a live value.
//!
//! The order of the fields and variants of these types, and how a digest is computed, are part of the
//! [stored form](wire).

mod copies;
mod earlier;
pub mod go;
mod order;
mod parts;
mod recover;
mod seal;
mod wire;

use std::collections::BTreeMap;

pub use order::{Basis, ContainerOrder, Holder, Order, Run};
pub use recover::{Parsed, Recovered, guess, recover, recover_from};
pub use seal::Seal;
use serde::{Deserialize, Serialize};
pub use wire::{cost, decode, encode, is_sealed, key_cost};

use crate::{
    api::{Kind, ObjectRef},
    format::{Body, Digest, Entry, Format, Hasher},
    select::Snapshot,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub salt: Salt,
    /// Whether we created the object.
    pub created: bool,
    /// The names of the labels and annotations that we set for `targetMetadata`.
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    /// None marks a key that has entries of ours, but was held before we could cut it.
    pub keys: BTreeMap<String, Option<Record>>,
    /// The digest of the UID of the MergeTarget whose spec had all of these keys. None if some are only retained.
    pub merged_for: Option<Digest>,
    /// Whether it was read from the status, because the target has lost its own. It may then lack the last write.
    pub is_copy: bool,
}

/// What we wrote into one key. Its fields, and theirs, are stored by position, so to change one needs a new format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is stored by itself")]
pub struct Record {
    /// This is stored apart, because the keys of a pattern share it.
    #[serde(skip)]
    pub format: Format,
    /// Under `Keep` the base is whatever is not ours. The record then lists only the base's empty values, which merged
    /// entries can replace, and the base's entries that follow the footer's.
    pub keeps_foreign: bool,
    /// Whether we created the key.
    pub created: bool,
    /// Whether `adopt` wrote this, and no controller has since. The watches and the status may be older than that.
    pub is_handed_over: bool,
    /// Whether it has adopted entries. Their text is another writer's, so it is edited and never written anew.
    pub has_adopted: bool,
    /// In merge order, or under `Concat` in the order of the value.
    pub owners: Vec<OwnerEntries>,
    /// The entries of the base that each source gives too, or once gave, and the slots in which it is overridden.
    pub shadowed: Vec<OwnerEntries>,
    pub order: Order,
    /// The bytes that each source counts towards a quota, if there is one.
    pub sizes: BTreeMap<Owner, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnerEntries {
    pub owner: Owner,
    pub fingerprints: Vec<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Owner {
    Base,
    Init,
    Footer,
    /// A fragment. The key's digest can be short, since it only has to differ among the keys of one object.
    Source {
        object: Digest,
        key: [u8; 4],
    },
}

/// One entry, without its content.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub digest: Digest,
    slot: Option<Digest>,
    /// The length of a `Concat` part, which has nothing else to cut it by. In [`Record::shadowed`], which has no parts,
    /// it is 1 if the entry is [withdrawn](Self::withdrawn).
    length: usize,
}

/// Makes the digests in a Secret's ledger unique to it, so that no precomputed table and no other ledger reveals what
/// they stand for. It is applied to the plain digest, so a ledger can be salted without knowing its entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Salt(Option<Digest>);

impl Salt {
    /// The salt for a ledger that has none yet.
    pub fn fresh(snapshot: &Snapshot) -> Self {
        let uid = snapshot.merge_target.metadata.uid.as_deref().unwrap_or_default();
        let secret = snapshot.target.as_ref().ok().filter(|target| target.kind == Kind::Secret);
        Self(secret.map(|target| Hasher::new("salt").add(uid).add(target.to_string()).finish()))
    }

    pub fn on(self, digest: Digest) -> Digest {
        self.0.map_or(digest, |salt| Hasher::new("salted").add(salt).add(digest).finish())
    }
}

impl Ledger {
    pub fn records(&self) -> impl Iterator<Item = (&String, &Record)> {
        self.keys.iter().filter_map(|(key, record)| Some((key, record.as_ref()?)))
    }

    /// Whether the two differ at most in the order and the sizes that they remember. That alone is worth no write.
    pub fn has_same_owners(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&Option<Record>, &Option<Record>)| match (own, other) {
            (Some(own), Some(other)) => own.has_same_owners(other),
            _ => own == other,
        };
        self.created == other.created
            && self.labels == other.labels
            && self.annotations == other.annotations
            && self.keys.keys().eq(other.keys.keys())
            && self.keys.values().zip(other.keys.values()).all(is_same)
    }

    /// Takes the order and the sizes from the copy in the status, which also follows the edits that cause no write.
    pub fn update_from(&mut self, copy: Self) {
        for (key, copied) in copy.keys {
            if let (Some(Some(own)), Some(copied)) = (self.keys.get_mut(&key), copied)
                && own.has_same_owners(&copied)
            {
                *own = copied;
            }
        }
    }

    /// The same ledger with `salt`, unless it has one already.
    pub fn salted(mut self, salt: Salt) -> Self {
        if self.salt.0.is_none() && salt.0.is_some() {
            self.salt = salt;
            let records = self.keys.values_mut().flatten();
            let owners = records.flat_map(|record| record.owners.iter_mut().chain(&mut record.shadowed));
            for fingerprint in owners.flat_map(|owned| &mut owned.fingerprints) {
                *fingerprint = fingerprint.salted(salt);
            }
        }
        self
    }
}

impl Owner {
    pub fn source(object: &ObjectRef, key: &str) -> Self {
        let [a, b, c, d, ..] = Digest::of("key", key).0;
        Self::Source { object: Self::object_digest(object), key: [a, b, c, d] }
    }

    pub fn object_digest(object: &ObjectRef) -> Digest {
        Hasher::new("source").add(object.kind.name()).add(&*object.name.namespace).add(&*object.name.name).finish()
    }

    /// The digest of a source's object.
    pub fn object(self) -> Option<Digest> {
        if let Self::Source { object, .. } = self { Some(object) } else { None }
    }

    pub fn is_source(self) -> bool {
        self.object().is_some()
    }
}

impl Record {
    pub fn new(format: Format, owners: Vec<OwnerEntries>) -> Self {
        Self { format, owners, ..Self::default() }
    }

    pub fn sources(&self) -> impl Iterator<Item = &OwnerEntries> {
        self.owners.iter().filter(|owned| owned.owner.is_source())
    }

    pub fn has_same_owners(&self, other: &Self) -> bool {
        self.format == other.format
            && self.keeps_foreign == other.keeps_foreign
            && self.created == other.created
            && self.is_handed_over == other.is_handed_over
            && self.has_adopted == other.has_adopted
            && self.owners == other.owners
            && self.shadowed == other.shadowed
    }

    /// A record of only the entries of the base.
    pub fn of_base(&self) -> Self {
        Self::new(self.format.clone(), self.owners.iter().filter(|owned| owned.owner == Owner::Base).cloned().collect())
    }

    /// Leaves out what merging can do without, until it takes no more than `room` in the annotation.
    pub fn shrink_to(&mut self, key: &str, room: usize) {
        if key_cost(key, Some(self)) > room {
            self.sizes.clear();
        }
        if key_cost(key, Some(self)) > room {
            self.order = self.order.forgotten();
        }
        if key_cost(key, Some(self)) > room {
            self.shadowed.clear();
        }
    }
}

impl OwnerEntries {
    /// None if there are no entries.
    pub fn of<'a>(owner: Owner, entries: impl IntoIterator<Item = &'a Entry>, salt: Salt) -> Option<Self> {
        let fingerprints: Vec<_> = entries.into_iter().map(|entry| Fingerprint::of(entry).salted(salt)).collect();
        (!fingerprints.is_empty()).then_some(Self { owner, fingerprints })
    }

    /// The same from digests that are salted already.
    pub fn of_digests(owner: Owner, digests: impl Iterator<Item = Digest>) -> Option<Self> {
        let fingerprints: Vec<_> = digests.map(Fingerprint::bare).collect();
        (!fingerprints.is_empty()).then_some(Self { owner, fingerprints })
    }

    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.fingerprints.iter().map(|fingerprint| fingerprint.digest)
    }
}

impl Fingerprint {
    pub fn of(entry: &Entry) -> Self {
        let length = if let Body::Part(text) = &entry.body { text.len() } else { 0 };
        Self { digest: entry.digest, slot: (entry.slot != entry.digest).then_some(entry.slot), length }
    }

    pub fn salted(self, salt: Salt) -> Self {
        Self { digest: salt.on(self.digest), slot: self.slot.map(|slot| salt.on(slot)), ..self }
    }

    pub fn bare(digest: Digest) -> Self {
        Self { digest, slot: None, length: 0 }
    }

    /// An entry of the base that a source once gave, and that would not be merged if the base lost it now.
    pub fn withdrawn(digest: Digest) -> Self {
        Self { length: 1, ..Self::bare(digest) }
    }

    pub fn is_withdrawn(&self) -> bool {
        self.length == 1
    }

    pub fn slot(&self) -> Digest {
        self.slot.unwrap_or(self.digest)
    }
}

fn fingerprints(owners: &[OwnerEntries]) -> impl Iterator<Item = (Owner, &Fingerprint)> {
    owners.iter().flat_map(|owned| owned.fingerprints.iter().map(|fingerprint| (owned.owner, fingerprint)))
}
