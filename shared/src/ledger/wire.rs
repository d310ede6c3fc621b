//! The ledger's stored form: a version, a colon, and base64 of postcard's encoding.
//!
//! Version 1 is a [`Wire`], and is written for as long as it can say everything, so that 0.2.0 can read it. Version 2
//! has a [`Header`] before that.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use foldhash::{HashSet, HashSetExt as _};
use serde::{Deserialize, Serialize};

use super::{Ledger, Owner, Record, Salt, Stake};
use crate::{
    api::annotation,
    object::Object,
    problem::{Fault, Reason, shorten},
    strategy::Format,
};

/// How many of the variants of [`Format`] version 1 has.
const FORMATS_OF_1: u8 = 4;
/// What a record has beyond a [`WireRecord`] is stored under its key's name and one of these. No key has such a name,
/// so every reader of the format leaves it alone.
const SHADOWED: &str = "/shadowed";
const KEEPS_PLACES: &str = "/places";
const HANDED_OVER: &str = "/adopted";

#[derive(Serialize, Deserialize)]
struct Header {
    /// A bit for each later addition that a reader must know, which may change all that follows. None is in use.
    flags: u64,
    salt: Salt,
}

/// The keys of a pattern share one format, which is stored once.
#[derive(Serialize, Deserialize)]
struct Wire<'a> {
    created: bool,
    labels: Vec<String>,
    annotations: Vec<String>,
    formats: Vec<Format>,
    keys: Vec<(String, Option<WireRecord<'a>>)>,
}

#[derive(Serialize, Deserialize)]
struct WireRecord<'a> {
    format: usize,
    keeps_foreign: bool,
    created: bool,
    stakes: Cow<'a, [Stake]>,
}

impl Ledger {
    /// The ledger on `object`, if it has one.
    pub fn of(object: &Object) -> Result<Option<Self>, Fault> {
        object.annotation(annotation::LEDGER).map(Self::decode).transpose()
    }

    pub fn encode<'a>(&'a self) -> String {
        let mut formats = Vec::new();
        let mut wire = |record: &Record, stakes: &'a [Stake]| {
            let format = formats.iter().position(|format| *format == record.format).unwrap_or_else(|| {
                formats.push(record.format.clone());
                formats.len() - 1
            });
            WireRecord { format, keeps_foreign: record.keeps_foreign, created: record.created, stakes: stakes.into() }
        };
        let mut keys = Vec::new();
        for (key, record) in &self.keys {
            keys.push((key.clone(), record.as_ref().map(|record| wire(record, &record.stakes))));
            for (record, suffix) in record.iter().flat_map(|record| record.suffixes().map(move |it| (record, it))) {
                keys.push((format!("{key}{suffix}"), (suffix == SHADOWED).then(|| wire(record, &record.shadowed))));
            }
        }
        let wire = Wire {
            created: self.created,
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
            formats,
            keys,
        };
        let body = bytes_of(&wire);
        let has_old_formats = wire.formats.iter().all(|format| bytes_of(format)[0] < FORMATS_OF_1);
        if self.salt == Salt::default() && has_old_formats && !self.keys.values().flatten().any(Record::has_copies) {
            return format!("1:{}", BASE64_STANDARD_NO_PAD.encode(body));
        }
        let header = bytes_of(&Header { flags: 0, salt: self.salt });
        format!("2:{}", BASE64_STANDARD_NO_PAD.encode([header, body].concat()))
    }

    fn decode(text: &str) -> Result<Self, Fault> {
        let (version, body) = text.split_once(':').ok_or_else(damaged)?;
        let bytes = || BASE64_STANDARD_NO_PAD.decode(body).map_err(|_| damaged());
        let (salt, wire) = match version {
            "1" => (Salt::default(), whole(postcard::take_from_bytes(&bytes()?))?),
            "2" => version_2(&bytes()?)?,
            _ if version.parse::<u32>().is_ok() => {
                return Err(too_new(&format!("format {}, and this cmmc reads 1 and 2", shorten(version, 10))));
            }
            _ => return Err(damaged()),
        };
        if wire.keys.len() > 4 * crate::object::MAX_KEYS {
            return Err(damaged());
        }
        let mut keys = BTreeMap::<_, Option<Record>>::new();
        for (key, stored) in wire.keys {
            let record = |WireRecord { format, keeps_foreign, created, stakes }: WireRecord<'_>| {
                let format = wire.formats.get(format).ok_or_else(damaged)?.clone();
                let record = Record::new(format, keeps_foreign, created, stakes.into_owned());
                Ok(if version == "1" { record.without_copies() } else { record })
            };
            let record = stored.map(record).transpose()?;
            let suffix = [SHADOWED, KEEPS_PLACES, HANDED_OVER].into_iter().find(|suffix| key.ends_with(suffix));
            match suffix.map(|it| (it, keys.get_mut(&key[..key.len() - it.len()]).and_then(Option::as_mut))) {
                None => drop(keys.insert(key, record)),
                Some((SHADOWED, Some(own))) => own.shadowed = record.map(|it| it.stakes).unwrap_or_default(),
                Some((KEEPS_PLACES, Some(own))) => own.keeps_places = true,
                Some((_, Some(own))) => own.is_handed_over = true,
                Some((_, None)) => {}
            }
        }
        Ok(Self { salt, keys, created: wire.created, labels: wire.labels, annotations: wire.annotations })
    }
}

impl Record {
    pub(super) fn suffixes(&self) -> impl Iterator<Item = &'static str> {
        [(!self.shadowed.is_empty(), SHADOWED), (self.keeps_places, KEEPS_PLACES), (self.is_handed_over, HANDED_OVER)]
            .into_iter()
            .filter_map(|(is_set, suffix)| is_set.then_some(suffix))
    }
}

/// In version 1, equal marks of `init` and `footer` stand for one entry, and no owner has an entry twice. 0.2.0 would
/// take a second copy for another writer's, and so keep it when it is revoked.
impl Record {
    fn has_copies(&self) -> bool {
        let (mut seen, ours) = (
            HashSet::with_capacity(self.stakes.len()),
            super::marks(&self.stakes).filter(|(owner, _)| *owner != Owner::Base),
        );
        let mut copies = ours.filter(|(owner, mark)| !seen.insert((owner.is_source().then_some(*owner), mark.digest)));
        self.format.splits_back() && copies.next().is_some()
    }

    fn without_copies(mut self) -> Self {
        let footer = super::marks(&self.stakes).filter(|(owner, _)| *owner == Owner::Footer);
        let footer: HashSet<_> = footer.map(|(_, mark)| mark.digest).filter(|_| self.format.splits_back()).collect();
        let init = self.stakes.iter_mut().filter(|stake| stake.owner == Owner::Init);
        init.for_each(|stake| stake.marks.retain(|mark| !footer.contains(&mark.digest)));
        self.stakes.retain(|stake| !stake.marks.is_empty());
        self
    }
}

fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every sequence has a known length")
}

fn version_2(bytes: &[u8]) -> Result<(Salt, Wire<'static>), Fault> {
    let (header, rest) = postcard::take_from_bytes::<Header>(bytes).map_err(|_| damaged())?;
    let wire = postcard::take_from_bytes(rest);
    // This error is an unknown variant: a later format, or a later kind of owner.
    if header.flags != 0 || matches!(wire, Err(postcard::Error::SerdeDeCustom)) {
        return Err(too_new("something that this cmmc does not know"));
    }
    Ok((header.salt, whole(wire)?))
}

fn whole(read: postcard::Result<(Wire<'static>, &[u8])>) -> Result<Wire<'static>, Fault> {
    if let Ok((wire, [])) = read { Ok(wire) } else { Err(damaged()) }
}

fn damaged() -> Fault {
    let detail = format_args!("the annotation {} is damaged; remove it, and it is rebuilt", annotation::LEDGER);
    Fault::new(Reason::Unreadable, detail)
}

fn too_new(what: &str) -> Fault {
    Fault::new(Reason::Unreadable, format_args!("the ledger has {what}; upgrade cmmc"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::{KeySettings, Strategy};

    fn ledger_with(owners: &[(Owner, usize)]) -> Ledger {
        let stake = |(owner, copies): &(Owner, usize)| Stake {
            owner: *owner,
            marks: vec![crate::ledger::Mark::bare(crate::digest::Digest::of("line", "a")); *copies],
        };
        let format = Format::of(&KeySettings { strategy: Strategy::Lines, ..KeySettings::default() });
        let stakes = owners.iter().map(stake).collect();
        let record = Record::new(format, true, true, stakes);
        Ledger { keys: [("k".into(), Some(record))].into(), ..Ledger::default() }
    }

    #[test]
    fn only_a_second_copy_of_an_entry_needs_version_2() {
        let [a, b] = [*b"aaaa", *b"bbbb"].map(|key| Owner::Source { object: crate::digest::Digest([0; 8]), key });
        for (owners, version) in [
            (&[(Owner::Init, 1), (a, 1), (b, 1)][..], "1:"),
            (&[(a, 2)], "2:"),
            (&[(Owner::Init, 1), (Owner::Footer, 1)], "2:"),
        ] {
            let text = ledger_with(owners).encode();
            assert!(text.starts_with(version), "{owners:?}");
            assert_eq!(Ledger::decode(&text), Ok(ledger_with(owners)));
        }
    }

    #[test]
    fn in_version_1_init_and_footer_share_an_entry() {
        let text = ledger_with(&[(Owner::Init, 1), (Owner::Footer, 1)]).encode();
        let body = &BASE64_STANDARD_NO_PAD.decode(&text[2..]).unwrap()[2..];
        let read = Ledger::decode(&format!("1:{}", BASE64_STANDARD_NO_PAD.encode(body)));
        assert_eq!(read, Ok(ledger_with(&[(Owner::Footer, 1)])));
    }

    #[test]
    fn keys_that_share_a_format_take_its_memory_once() {
        let format = Format::of(&KeySettings { strategy: Strategy::Yaml, ..KeySettings::default() });
        let record = Record::new(format, true, true, Vec::new());
        let keys = ["a", "b"].map(|key| (key.to_owned(), Some(record.clone()))).into();
        let read = Ledger::decode(&Ledger { keys, ..Ledger::default() }.encode()).unwrap();
        let formats: Vec<_> = read.keys.values().flatten().map(|record| &record.format).collect();
        assert!(matches!(formats[..], [Format::Yaml(a), Format::Yaml(b)] if Arc::ptr_eq(&a.paths, &b.paths)));
    }
}
