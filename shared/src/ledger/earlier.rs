//! Reads the ledger's formats 1 and 2, which releases 0.2.0 and 0.3.0 wrote.
//!
//! Format 1 is a [`Wire`]. Format 2 has a [`Header`] before that.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Deserialize;

use super::{
    Basis, Ledger, Order, Owner, OwnerEntries, Record, Salt, fingerprints,
    wire::{MAX_RECORDS, damaged, take_whole, unknown_addition},
};
use crate::{api::Diagnostic, format::Format};

#[derive(Deserialize)]
struct Header {
    flags: u64,
    salt: Salt,
}

#[derive(Deserialize)]
struct Wire {
    created: bool,
    labels: Vec<String>,
    annotations: Vec<String>,
    formats: Vec<Format>,
    /// A name such as `key/shadowed` adds to the record of `key`, which comes before it.
    keys: Vec<(String, Option<WireRecord>)>,
}

#[derive(Deserialize)]
struct WireRecord {
    format: usize,
    keeps_foreign: bool,
    created: bool,
    owners: Vec<OwnerEntries>,
}

pub fn format_1(bytes: &[u8]) -> Result<Ledger, Diagnostic> {
    let mut ledger = ledger(take_whole(bytes).map_err(|_| damaged())?, Salt::default())?;
    ledger.keys.values_mut().flatten().for_each(drop_init_that_footer_has);
    Ok(ledger)
}

pub fn format_2(bytes: &[u8]) -> Result<Ledger, Diagnostic> {
    let (header, rest) = postcard::take_from_bytes::<Header>(bytes).map_err(|_| damaged())?;
    if header.flags != 0 {
        return Err(unknown_addition());
    }
    ledger(take_whole(rest)?, header.salt)
}

fn ledger(wire: Wire, salt: Salt) -> Result<Ledger, Diagnostic> {
    if wire.keys.len() > MAX_RECORDS {
        return Err(damaged());
    }
    let mut keys = BTreeMap::<String, Option<Record>>::new();
    for (name, stored) in wire.keys {
        let Some((key, addition)) = name.split_once('/') else {
            keys.insert(name, stored.map(|stored| record(stored, &wire.formats)).transpose()?);
            continue;
        };
        let Some(Some(record)) = keys.get_mut(key) else { continue };
        match addition {
            "shadowed" => record.shadowed = stored.map(|stored| stored.owners).unwrap_or_default(),
            "places" => (record.has_adopted, record.order.basis) = (true, Basis::AsFound),
            "adopted" => (record.is_handed_over, record.order.basis) = (true, Basis::AsFound),
            _ => {}
        }
    }
    Ok(Ledger { salt, keys, created: wire.created, labels: wire.labels, annotations: wire.annotations, is_copy: false })
}

fn record(stored: WireRecord, formats: &[Format]) -> Result<Record, Diagnostic> {
    let format = formats.get(stored.format).ok_or_else(damaged)?.clone();
    let record = Record::new(format, stored.keeps_foreign, stored.created, stored.owners);
    Ok(Record { order: Order::unknown(Basis::MergeOrder), ..record })
}

/// In format 1, equal marks of `init` and `footer` stand for one entry.
fn drop_init_that_footer_has(record: &mut Record) {
    if !record.format.is_splittable() {
        return;
    }
    let footer = fingerprints(&record.owners).filter(|(owner, _)| *owner == Owner::Footer);
    let footer: HashSet<_> = footer.map(|(_, fingerprint)| fingerprint.digest).collect();
    for owned in record.owners.iter_mut().filter(|owned| owned.owner == Owner::Init) {
        owned.fingerprints.retain(|fingerprint| !footer.contains(&fingerprint.digest));
    }
    record.owners.retain(|owned| !owned.fingerprints.is_empty());
}
