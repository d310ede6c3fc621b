//! The ledger: for each key of a target, how it was cut and which entries are whose.
//!
//! It is one annotation, written together with the data: the format's version, a colon, and these types in postcard's
//! encoding and base64. It has digests and lengths, never content or UIDs. Any change to these types, to [`Format`] or
//! to how a digest is computed needs a new version.

mod copies;
mod guess;
mod parts;
mod recover;
mod recovered;

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
pub use guess::guess;
pub use recover::recover;
pub use recovered::Recovered;
use serde::{Deserialize, Serialize};

use crate::{
    api::annotation,
    digest::{Digest, Hasher},
    entry::{Body, Entry},
    name::ObjectRef,
    object::Object,
    problem::{Fault, Reason, shorten},
    strategy::Format,
};

const VERSION: &str = "1";
/// A record's `shadowed` is stored under its key's name and this. No key has such a name, so every reader of the
/// format leaves it alone.
const SHADOWED: &str = "/shadowed";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// Whether we created the object.
    pub created: bool,
    /// The names that we set for `targetMetadata`.
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    /// None marks a key that has entries of ours, but was held before we could cut it.
    pub keys: BTreeMap<String, Option<Record>>,
}

/// What we wrote into one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub format: Format,
    /// Under `Keep` the live value is the record of the base. Only its vacancies are listed, which can yield, and
    /// its entries that follow ours.
    pub keeps_foreign: bool,
    /// Whether we created the key.
    pub created: bool,
    /// In merge order.
    pub holdings: Vec<Holding>,
    /// The entries of the base that each source gives too, or once gave.
    pub shadowed: Vec<Holding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub owner: Owner,
    pub marks: Vec<Mark>,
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
pub struct Mark {
    pub digest: Digest,
    slot: Option<Digest>,
    /// Of a `Concat` part, which has nothing else to cut it by.
    length: usize,
}

impl Owner {
    pub fn source(object: &ObjectRef, key: &str) -> Self {
        let [a, b, c, d, ..] = Digest::of("key", key).0;
        Self::Source { object: Self::object_digest(object), key: [a, b, c, d] }
    }

    pub fn object_digest(object: &ObjectRef) -> Digest {
        Hasher::new("source").add(object.kind.to_string()).add(&*object.name.namespace).add(&*object.name.name).finish()
    }

    pub fn is_source(self) -> bool {
        matches!(self, Self::Source { .. })
    }
}

impl Record {
    /// At most how much longer the annotation is for this record of `key`.
    pub fn cost(&self, key: &str) -> usize {
        let head = key.len() + postcard::to_stdvec(&self.format).map_or(0, |format| format.len()) + 10;
        let heads = head + if self.shadowed.is_empty() { 0 } else { key.len() + SHADOWED.len() + 10 };
        let holdings = self.holdings.iter().chain(&self.shadowed);
        (heads * 4).div_ceil(3) + holdings.map(|holding| cost(holding.marks.iter().copied())).sum::<usize>()
    }
}

impl Holding {
    /// None if there are no entries.
    pub fn of<'a>(owner: Owner, entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let marks: Vec<_> = entries.into_iter().map(Mark::of).collect();
        (!marks.is_empty()).then_some(Self { owner, marks })
    }
}

impl Mark {
    pub fn of(entry: &Entry) -> Self {
        let length = if let Body::Part(text) = &entry.body { text.len() } else { 0 };
        Self { digest: entry.digest, slot: Some(entry.slot).filter(|slot| *slot != entry.digest), length }
    }

    pub fn bare(digest: Digest) -> Self {
        Self { digest, slot: None, length: 0 }
    }

    pub fn slot(&self) -> Digest {
        self.slot.unwrap_or(self.digest)
    }
}

fn marks(holdings: &[Holding]) -> impl Iterator<Item = (Owner, &Mark)> {
    holdings.iter().flat_map(|holding| holding.marks.iter().map(|mark| (holding.owner, mark)))
}

/// At most how much longer the annotation is for one owner's entries.
pub fn cost(marks: impl IntoIterator<Item = Mark>) -> usize {
    let mark = |mark: Mark| 10 + if mark.slot.is_some() { 8 } else { 0 } + if mark.length > 127 { 2 } else { 0 };
    match marks.into_iter().map(mark).sum::<usize>() {
        0 => 0,
        marks => ((16 + marks) * 4).div_ceil(3),
    }
}

/// The keys of a pattern share one cut, which is stored once.
#[derive(Serialize, Deserialize)]
struct Wire {
    created: bool,
    labels: Vec<String>,
    annotations: Vec<String>,
    formats: Vec<Format>,
    keys: Vec<(String, Option<WireRecord>)>,
}

#[derive(Serialize, Deserialize)]
struct WireRecord {
    format: usize,
    keeps_foreign: bool,
    created: bool,
    holdings: Vec<Holding>,
}

impl Ledger {
    /// The ledger on `object`, if it has one.
    pub fn of(object: &Object) -> Result<Option<Self>, Fault> {
        object.annotation(annotation::LEDGER).map(Self::decode).transpose()
    }

    pub fn encode(&self) -> String {
        let mut formats = Vec::new();
        let mut wire = |record: &Record, holdings: &[Holding]| {
            let format = formats.iter().position(|format| *format == record.format).unwrap_or_else(|| {
                formats.push(record.format.clone());
                formats.len() - 1
            });
            WireRecord {
                format,
                keeps_foreign: record.keeps_foreign,
                created: record.created,
                holdings: holdings.to_vec(),
            }
        };
        let mut keys = Vec::new();
        for (key, record) in &self.keys {
            keys.push((key.clone(), record.as_ref().map(|record| wire(record, &record.holdings))));
            let shadowing = record.as_ref().filter(|record| !record.shadowed.is_empty());
            keys.extend(shadowing.map(|record| (format!("{key}{SHADOWED}"), Some(wire(record, &record.shadowed)))));
        }
        let wire = Wire {
            created: self.created,
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
            formats,
            keys,
        };
        let bytes = postcard::to_stdvec(&wire).expect("every sequence has a known length");
        format!("{VERSION}:{}", BASE64_STANDARD_NO_PAD.encode(bytes))
    }

    pub fn decode(text: &str) -> Result<Self, Fault> {
        let damaged = || {
            let detail = format_args!("the annotation {} is damaged; remove it, and it is rebuilt", annotation::LEDGER);
            Fault::new(Reason::Unreadable, detail)
        };
        let (version, body) = text.split_once(':').ok_or_else(damaged)?;
        if version.parse::<u32>().is_ok() && version != VERSION {
            let version = shorten(version, 10);
            let detail = format_args!("the ledger has format {version}, and this cmmc reads {VERSION}; upgrade cmmc");
            return Err(Fault::new(Reason::Unreadable, detail));
        }
        let bytes = BASE64_STANDARD_NO_PAD.decode(body).ok().filter(|_| version == VERSION).ok_or_else(damaged)?;
        let Ok((wire, [])) = postcard::take_from_bytes::<Wire>(&bytes) else { return Err(damaged()) };
        if wire.keys.len() > 4 * crate::object::MAX_KEYS {
            return Err(damaged());
        }
        let mut keys = BTreeMap::<_, Option<Record>>::new();
        for (key, stored) in wire.keys {
            let record = |WireRecord { format, keeps_foreign, created, holdings }| {
                let format = wire.formats.get(format).ok_or_else(damaged)?.clone();
                Ok(Record { format, keeps_foreign, created, holdings, shadowed: Vec::new() })
            };
            let record = stored.map(record).transpose()?;
            match key.strip_suffix(SHADOWED).map(|key| keys.get_mut(key).and_then(Option::as_mut)) {
                None => drop(keys.insert(key, record)),
                Some(own) => own.into_iter().zip(record).for_each(|(own, record)| own.shadowed = record.holdings),
            }
        }
        Ok(Self { keys, created: wire.created, labels: wire.labels, annotations: wire.annotations })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::{KeySettings, Strategy};

    #[test]
    fn keys_that_share_a_cut_take_its_memory_once() {
        let format = Format::of(&KeySettings { strategy: Strategy::Yaml, ..KeySettings::default() });
        let record = Record { format, keeps_foreign: true, created: true, holdings: Vec::new(), shadowed: Vec::new() };
        let keys = ["a", "b"].map(|key| (key.to_owned(), Some(record.clone()))).into();
        let read = Ledger::decode(&Ledger { keys, ..Ledger::default() }.encode()).unwrap();
        let formats: Vec<_> = read.keys.values().flatten().map(|record| &record.format).collect();
        assert!(matches!(formats[..], [Format::Yaml(a), Format::Yaml(b)] if Arc::ptr_eq(&a.paths, &b.paths)));
    }
}
