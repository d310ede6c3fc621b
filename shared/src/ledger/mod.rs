//! The ledger: for each key of a target, how it was cut and which entries are whose.
//!
//! It is one annotation, written together with the data, and the MergeTarget's status has a copy. It has digests and
//! lengths, never content or UIDs. How these types and [`Format`] are encoded, and how a digest is computed, is part of
//! its [stored form](wire).

mod copies;
mod earlier;
pub mod go;
mod guess;
mod order;
mod parts;
mod recover;
mod seal;
mod wire;

use std::collections::BTreeMap;

use foldhash::HashMap;

pub use guess::guess;
pub use order::{Basis, ContainerOrder, Holder, Order, Run};
pub use recover::{Recovered, recover};
pub use seal::Seal;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Kind, ObjectRef},
    format::{Body, Digest, Entry, Format, Hasher, Tally},
    select::Snapshot,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// Every mark has it.
    pub salt: Salt,
    /// Whether we created the object.
    pub created: bool,
    /// The names that we set for `targetMetadata`.
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    /// None marks a key that has entries of ours, but was held before we could cut it.
    pub keys: BTreeMap<String, Option<Record>>,
    /// Whether it was read from the status, because the target has lost its own. It may then lack the last write.
    pub is_copy: bool,
}

/// What we wrote into one key.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is stored by itself")]
pub struct Record {
    pub format: Format,
    /// Under `Keep` the live value is the record of the base. Only its vacancies are listed, which can yield, and
    /// its entries that follow ours.
    pub keeps_foreign: bool,
    /// Whether we created the key.
    pub created: bool,
    /// In merge order, or for a value that is made of parts in the order of those.
    pub owners: Vec<OwnerEntries>,
    /// The entries of the base that each source gives too, or once gave, and the slots in which it is overridden.
    pub shadowed: Vec<OwnerEntries>,
    /// Whether `adopt` wrote this, and no controller has since. Its watches and the status may be older than that.
    pub is_handed_over: bool,
    /// Whether it has adopted entries. Their text is another writer's, so it is edited and never written anew.
    pub has_adopted: bool,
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
    /// A fragment. The key's digest can be short, since it only tells apart the keys of one object.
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
    /// Of a `Concat` part, which has nothing else to cut it by.
    length: usize,
}

/// Makes the digests in a Secret's ledger its own, so that no table made beforehand and no other ledger tells what
/// they stand for. It goes over the plain digest, so a ledger can be salted without its entries.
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
    /// Whether the two differ at most in the order and the sizes that they remember. That alone is worth no write.
    pub fn has_same_owners(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&Option<Record>, &Option<Record>)| match (own, other) {
            (Some(own), Some(other)) => own.has_same_owners(other),
            _ => own == other,
        };
        (self.created, &self.labels, &self.annotations) == (other.created, &other.labels, &other.annotations)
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
            owners
                .flat_map(|owned| &mut owned.fingerprints)
                .for_each(|fingerprint| *fingerprint = fingerprint.salted(salt));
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

    pub fn is_source(self) -> bool {
        matches!(self, Self::Source { .. })
    }
}

impl Record {
    pub fn new(format: Format, keeps_foreign: bool, created: bool, owners: Vec<OwnerEntries>) -> Self {
        let (shadowed, order, sizes) = Default::default();
        Self {
            format,
            keeps_foreign,
            created,
            owners,
            shadowed,
            is_handed_over: false,
            has_adopted: false,
            order,
            sizes,
        }
    }

    pub fn has_same_owners(&self, other: &Self) -> bool {
        (self.keeps_foreign, self.created, self.is_handed_over, self.has_adopted)
            == (other.keeps_foreign, other.created, other.is_handed_over, other.has_adopted)
            && (&self.format, &self.owners, &self.shadowed) == (&other.format, &other.owners, &other.shadowed)
    }

    /// The same record with only the stakes of the base.
    pub fn of_base(&self) -> Self {
        let owners = self.owners.iter().filter(|owned| owned.owner == Owner::Base).cloned().collect();
        Self::new(self.format.clone(), self.keeps_foreign, self.created, owners)
    }

    /// At most how much longer the annotation is for this record of `key`.
    pub fn cost(&self, key: &str) -> usize {
        let head = key.len() + wire::bytes_of(&(&self.format, &self.order, &self.sizes)).len() + 12;
        let owners = self.owners.iter().chain(&self.shadowed);
        (head * 4).div_ceil(3) + owners.map(|owned| cost(owned.fingerprints.iter().copied())).sum::<usize>()
    }

    /// Leaves out what merging can do without, until it takes no more than `room`.
    pub fn shrink_to(&mut self, key: &str, room: usize) {
        if self.cost(key) > room {
            self.sizes.clear();
        }
        if self.cost(key) > room {
            self.order = self.order.forgotten();
        }
        if self.cost(key) > room {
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
}

impl Fingerprint {
    pub fn of(entry: &Entry) -> Self {
        let length = if let Body::Part(text) = &entry.body { text.len() } else { 0 };
        Self { digest: entry.digest, slot: Some(entry.slot).filter(|slot| *slot != entry.digest), length }
    }

    fn salted(self, salt: Salt) -> Self {
        Self { digest: salt.on(self.digest), slot: self.slot.map(|slot| salt.on(slot)), ..self }
    }

    pub fn bare(digest: Digest) -> Self {
        Self { digest, slot: None, length: 0 }
    }

    pub fn slot(&self) -> Digest {
        self.slot.unwrap_or(self.digest)
    }
}

fn fingerprints(owners: &[OwnerEntries]) -> impl Iterator<Item = (Owner, &Fingerprint)> {
    owners.iter().flat_map(|owned| owned.fingerprints.iter().map(|fingerprint| (owned.owner, fingerprint)))
}

/// At most how much longer the annotation is for one owner's entries.
pub fn cost(fingerprints: impl IntoIterator<Item = Fingerprint>) -> usize {
    let fingerprint = |fingerprint: Fingerprint| {
        10 + if fingerprint.slot.is_some() { 8 } else { 0 } + if fingerprint.length > 127 { 2 } else { 0 }
    };
    match fingerprints.into_iter().map(fingerprint).sum::<usize>() {
        0 => 0,
        fingerprints => ((16 + fingerprints) * 4).div_ceil(3),
    }
}

/// Puts marks in the order of `entries`. Those for which it has none go last.
pub fn sort_as(fingerprints: &mut [Fingerprint], entries: &[Entry], salt: Salt) {
    let ranks: HashMap<_, _> =
        entries.iter().zip(0..).map(|(it, rank)| ((salt.on(it.digest), it.copy), rank)).collect();
    let mut seen = Tally::default();
    fingerprints.sort_by_cached_key(|fingerprint| {
        ranks.get(&(fingerprint.digest, seen.add(fingerprint.digest))).copied().unwrap_or(u32::MAX)
    });
}
