//! The ledger's stored form: `3:`, and base64 of a byte of flags and of postcard's encoding of a [`Wire`].

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Ledger, Order, Owner, OwnerEntries, Record, Salt, Seal, earlier};
use crate::{
    api::{Diagnostic, MAX_KEYS, Object, Reason, annotation, shorten},
    format::Format,
};

const VERSION: &str = "3";
/// The values of the flags. Any other is a later addition that a reader must know.
const PLAIN: u8 = 0;
const SEALED: u8 = 1;
pub(super) const MAX_RECORDS: usize = 4 * MAX_KEYS;

/// The keys of a pattern share one format, which is stored once.
#[derive(Serialize, Deserialize)]
struct Wire<'a> {
    salt: Salt,
    created: bool,
    labels: Vec<String>,
    annotations: Vec<String>,
    formats: Vec<Format>,
    keys: Vec<(String, Option<WireRecord<'a>>)>,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is stored by itself")]
struct WireRecord<'a> {
    format: usize,
    keeps_foreign: bool,
    created: bool,
    is_handed_over: bool,
    has_adopted: bool,
    owners: Cow<'a, [OwnerEntries]>,
    shadowed: Cow<'a, [OwnerEntries]>,
    order: Cow<'a, Order>,
    sizes: Cow<'a, BTreeMap<Owner, usize>>,
}

impl Ledger {
    /// The ledger on `object`, if it has one.
    pub fn of(object: &Object) -> Result<Option<Self>, Diagnostic> {
        let Some(text) = object.annotation(annotation::LEDGER) else { return Ok(None) };
        Self::decode(text, Seal::of(object).as_ref())
    }

    pub fn encode(&self, seal: Option<&Seal>) -> String {
        let (mut formats, mut keys) = (Vec::new(), Vec::new());
        for (key, record) in &self.keys {
            keys.push((key.clone(), record.as_ref().map(|record| WireRecord::of(record, &mut formats))));
        }
        let (labels, annotations) = (self.labels.clone(), self.annotations.clone());
        let body = bytes_of(&Wire { salt: self.salt, created: self.created, labels, annotations, formats, keys });
        let bytes = match seal {
            Some(seal) => [vec![SEALED], seal.encrypt(&body)].concat(),
            None => [vec![PLAIN], body].concat(),
        };
        format!("{VERSION}:{}", BASE64_STANDARD_NO_PAD.encode(bytes))
    }

    /// None if it is encrypted, and `seal` does not open it. It is then as good as lost.
    pub fn decode(text: &str, seal: Option<&Seal>) -> Result<Option<Self>, Diagnostic> {
        let (version, body) = text.split_once(':').ok_or_else(damaged)?;
        let bytes = || BASE64_STANDARD_NO_PAD.decode(body).map_err(|_| damaged());
        match version {
            "1" => earlier::format_1(&bytes()?).map(Some),
            "2" => earlier::format_2(&bytes()?).map(Some),
            VERSION => match bytes()?.split_first().ok_or_else(damaged)? {
                (&PLAIN, body) => Self::from_wire(body).map(Some),
                (&SEALED, body) => seal.and_then(|seal| seal.decrypt(body)).map(|it| Self::from_wire(&it)).transpose(),
                _ => Err(unknown_addition()),
            },
            _ if version.parse::<u32>().is_ok() => {
                Err(too_new(&format!("format {}, and this cmmc reads 1 to {VERSION}", shorten(version, 10))))
            }
            _ => Err(damaged()),
        }
    }

    /// Whether a stored ledger is encrypted.
    pub fn is_sealed(text: &str) -> bool {
        let head = text.strip_prefix(VERSION).and_then(|rest| rest.get(1..5));
        head.and_then(|head| BASE64_STANDARD_NO_PAD.decode(head).ok()).is_some_and(|bytes| bytes[0] == SEALED)
    }

    fn from_wire(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let Wire { salt, created, labels, annotations, formats, keys: stored } = take_whole(bytes)?;
        if stored.len() > MAX_RECORDS {
            return Err(damaged());
        }
        let mut keys = BTreeMap::new();
        for (key, record) in stored {
            keys.insert(key, record.map(|record| record.into_record(&formats)).transpose()?);
        }
        Ok(Self { salt, created, labels, annotations, keys, is_copy: false })
    }
}

impl<'a> WireRecord<'a> {
    /// Adds the record's format to `formats`, unless it is there.
    fn of(record: &'a Record, formats: &mut Vec<Format>) -> Self {
        let format = formats.iter().position(|format| *format == record.format).unwrap_or_else(|| {
            formats.push(record.format.clone());
            formats.len() - 1
        });
        Self {
            format,
            keeps_foreign: record.keeps_foreign,
            created: record.created,
            is_handed_over: record.is_handed_over,
            has_adopted: record.has_adopted,
            owners: Cow::Borrowed(&record.owners),
            shadowed: Cow::Borrowed(&record.shadowed),
            order: Cow::Borrowed(&record.order),
            sizes: Cow::Borrowed(&record.sizes),
        }
    }

    fn into_record(self, formats: &[Format]) -> Result<Record, Diagnostic> {
        Ok(Record {
            format: formats.get(self.format).ok_or_else(damaged)?.clone(),
            keeps_foreign: self.keeps_foreign,
            created: self.created,
            is_handed_over: self.is_handed_over,
            has_adopted: self.has_adopted,
            owners: self.owners.into_owned(),
            shadowed: self.shadowed.into_owned(),
            order: self.order.into_owned(),
            sizes: self.sizes.into_owned(),
        })
    }
}

pub(super) fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every sequence has a known length")
}

pub(super) fn take_whole<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Diagnostic> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        // This error is an unknown variant: a later format, or a later kind of owner.
        Err(postcard::Error::SerdeDeCustom) => Err(unknown_addition()),
        _ => Err(damaged()),
    }
}

pub(super) fn damaged() -> Diagnostic {
    let detail = format_args!("the annotation {} is damaged; remove it, and it is rebuilt", annotation::LEDGER);
    Diagnostic::new(Reason::Unreadable, detail)
}

pub(super) fn unknown_addition() -> Diagnostic {
    too_new("something that this cmmc does not know")
}

fn too_new(what: &str) -> Diagnostic {
    Diagnostic::new(Reason::Unreadable, format_args!("the ledger has {what}; upgrade cmmc"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        api::{KeySettings, Strategy},
        format::Digest,
        ledger::Fingerprint,
    };

    fn format(strategy: Strategy) -> Format {
        Format::of(&KeySettings { strategy, ..KeySettings::default() })
    }

    #[test]
    fn in_format_1_init_and_footer_share_an_entry() {
        let owned = |owner| OwnerEntries { owner, fingerprints: vec![Fingerprint::bare(Digest::of("line", "a"))] };
        let record = (0_usize, true, true, vec![owned(Owner::Init), owned(Owner::Footer)]);
        let no_names = Vec::<String>::new;
        let body = bytes_of(&(false, no_names(), no_names(), vec![format(Strategy::Lines)], vec![("k", Some(record))]));
        let read = Ledger::decode(&format!("1:{}", BASE64_STANDARD_NO_PAD.encode(body)), None).unwrap().unwrap();
        assert_eq!(read.keys["k"].as_ref().unwrap().owners, [owned(Owner::Footer)]);
    }

    #[test]
    fn keys_that_share_a_format_take_its_memory_once() {
        let record = Record::new(format(Strategy::Yaml), true, true, Vec::new());
        let keys = ["a", "b"].map(|key| (key.to_owned(), Some(record.clone()))).into();
        let read = Ledger::decode(&Ledger { keys, ..Ledger::default() }.encode(None), None).unwrap().unwrap();
        let formats: Vec<_> = read.keys.values().flatten().map(|record| &record.format).collect();
        assert!(matches!(formats[..], [Format::Yaml(a), Format::Yaml(b)] if Arc::ptr_eq(&a.paths, &b.paths)));
    }
}
