//! The ledger's stored form: `3:`, and base64 of a byte of flags and of postcard's encoding of a [`Wire`].

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Fingerprint, Ledger, Record, Salt, Seal, earlier};
use crate::{
    api::{Diagnostic, MAX_KEYS, Reason, annotation, shorten},
    format::{Digest, Format},
};

const VERSION: &str = "3";
/// The flags. Any other is a later addition that a reader must know.
const SEALED: u8 = 1;
/// The 8 bytes of [`Ledger::merged_for`] come before the [`Wire`].
const MARKED: u8 = 2;
pub(super) const MAX_RECORDS: usize = 4 * MAX_KEYS;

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
struct WireRecord<'a> {
    /// An index into [`Wire::formats`].
    format: usize,
    record: Cow<'a, Record>,
}

pub fn encode(ledger: &Ledger, seal: Option<&Seal>) -> String {
    let mut wire = Wire {
        salt: ledger.salt,
        created: ledger.created,
        labels: ledger.labels.clone(),
        annotations: ledger.annotations.clone(),
        formats: Vec::new(),
        keys: Vec::new(),
    };
    for (key, record) in &ledger.keys {
        let stored = record.as_ref().map(|record| {
            let format = wire.formats.iter().position(|format| *format == record.format).unwrap_or_else(|| {
                wire.formats.push(record.format.clone());
                wire.formats.len() - 1
            });
            WireRecord { format, record: Cow::Borrowed(record) }
        });
        wire.keys.push((key.clone(), stored));
    }
    let mut flags = 0;
    let mut body = Vec::new();
    if let Some(mark) = ledger.merged_for {
        flags |= MARKED;
        body.extend(mark.0);
    }
    body.extend(bytes_of(&wire));
    if let Some(seal) = seal {
        flags |= SEALED;
        body = seal.encrypt(&body);
    }
    let bytes = [vec![flags], body].concat();
    format!("{VERSION}:{}", BASE64_STANDARD_NO_PAD.encode(bytes))
}

/// None if it is encrypted, and `seal` does not open it. It is then as good as lost.
pub fn decode(text: &str, seal: Option<&Seal>) -> Result<Option<Ledger>, Diagnostic> {
    let (version, body) = text.split_once(':').ok_or_else(damaged)?;
    let bytes = || BASE64_STANDARD_NO_PAD.decode(body).map_err(|_| damaged());
    match version {
        "1" => earlier::format_1(&bytes()?).map(Some),
        "2" => earlier::format_2(&bytes()?).map(Some),
        VERSION => format_3(&bytes()?, seal),
        _ if version.parse::<u32>().is_ok() => {
            Err(too_new(&format!("format {}, and this cmmc reads 1 to {VERSION}", shorten(version, 10))))
        }
        _ => Err(damaged()),
    }
}

/// Whether a stored ledger is encrypted.
pub fn is_sealed(text: &str) -> bool {
    let head = text.strip_prefix(VERSION).and_then(|rest| rest.get(1..5));
    head.and_then(|head| BASE64_STANDARD_NO_PAD.decode(head).ok()).is_some_and(|bytes| bytes[0] & SEALED != 0)
}

fn format_3(bytes: &[u8], seal: Option<&Seal>) -> Result<Option<Ledger>, Diagnostic> {
    let (flags, body) = bytes.split_first().ok_or_else(damaged)?;
    if flags & !(SEALED | MARKED) != 0 {
        return Err(unknown_addition());
    }
    let plain = if flags & SEALED == 0 { Some(body.to_vec()) } else { seal.and_then(|seal| seal.decrypt(body)) };
    let Some(plain) = plain else { return Ok(None) };
    if flags & MARKED == 0 {
        return from_wire(&plain).map(Some);
    }
    let (mark, wire) = plain.split_first_chunk().ok_or_else(damaged)?;
    Ok(Some(Ledger { merged_for: Some(Digest(*mark)), ..from_wire(wire)? }))
}

fn from_wire(bytes: &[u8]) -> Result<Ledger, Diagnostic> {
    let Wire { salt, created, labels, annotations, formats, keys: stored } = take_whole(bytes)?;
    if stored.len() > MAX_RECORDS {
        return Err(damaged());
    }
    let mut keys = BTreeMap::new();
    for (key, stored) in stored {
        let record = stored.map(|WireRecord { format, record }| {
            Ok(Record { format: formats.get(format).ok_or_else(damaged)?.clone(), ..record.into_owned() })
        });
        keys.insert(key, record.transpose()?);
    }
    Ok(Ledger { salt, created, labels, annotations, keys, ..Ledger::default() })
}

/// At most how many bytes a key adds to the annotation.
pub fn key_cost(key: &str, record: Option<&Record>) -> usize {
    let Some(record) = record else { return 2 * key.len() + 8 };
    let head = key.len() + bytes_of(&(&record.format, &record.order, &record.sizes)).len() + 12;
    let owners = record.owners.iter().chain(&record.shadowed);
    in_base64(head) + owners.map(|owned| cost(owned.fingerprints.iter().copied())).sum::<usize>()
}

/// At most how many bytes one owner's entries add to the annotation.
pub fn cost(fingerprints: impl IntoIterator<Item = Fingerprint>) -> usize {
    let size = |fingerprint: Fingerprint| {
        10 + if fingerprint.slot.is_some() { 8 } else { 0 } + if fingerprint.length > 127 { 2 } else { 0 }
    };
    match fingerprints.into_iter().map(size).sum::<usize>() {
        0 => 0,
        bytes => in_base64(16 + bytes),
    }
}

fn in_base64(bytes: usize) -> usize {
    (bytes * 4).div_ceil(3)
}

fn bytes_of(value: &impl Serialize) -> Vec<u8> {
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
    use super::*;
    use crate::{
        api::{KeySettings, Strategy},
        ledger::{Owner, OwnerEntries},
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
        let read = decode(&format!("1:{}", BASE64_STANDARD_NO_PAD.encode(body)), None).unwrap().unwrap();
        assert_eq!(read.keys["k"].as_ref().unwrap().owners, [owned(Owner::Footer)]);
    }

    #[test]
    fn keys_that_share_a_format_take_its_memory_once() {
        let record = Record::new(format(Strategy::Yaml), Vec::new());
        let keys = ["a", "b"].map(|key| (key.to_owned(), Some(record.clone()))).into();
        let read = decode(&encode(&Ledger { keys, ..Ledger::default() }, None), None).unwrap().unwrap();
        let formats: Vec<_> = read.keys.values().flatten().map(|record| &record.format).collect();
        assert!(matches!(formats[..], [a, b] if std::ptr::eq(a.paths().unwrap(), b.paths().unwrap())));
    }
}
