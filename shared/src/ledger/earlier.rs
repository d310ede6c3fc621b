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
    for record in ledger.keys.values_mut().flatten().filter(|record| record.format.is_splittable()) {
        drop_init_that_footer_has(record);
    }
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
            "places" => record.has_adopted = true,
            "adopted" => record.is_handed_over = true,
            _ => {}
        }
        if record.has_adopted || record.is_handed_over {
            record.order.basis = Basis::AsFound;
        }
    }
    Ok(Ledger {
        salt,
        keys,
        created: wire.created,
        labels: wire.labels,
        annotations: wire.annotations,
        ..Ledger::default()
    })
}

fn record(stored: WireRecord, formats: &[Format]) -> Result<Record, Diagnostic> {
    let WireRecord { format, keeps_foreign, created, owners } = stored;
    let format = formats.get(format).ok_or_else(damaged)?.clone();
    Ok(Record { keeps_foreign, created, order: Order::unknown(Basis::MergeOrder), ..Record::new(format, owners) })
}

/// In format 1, equal fingerprints of `init` and `footer` stand for one entry.
fn drop_init_that_footer_has(record: &mut Record) {
    let footer = fingerprints(&record.owners).filter(|(owner, _)| *owner == Owner::Footer);
    let footer: HashSet<_> = footer.map(|(_, fingerprint)| fingerprint.digest).collect();
    for owned in record.owners.iter_mut().filter(|owned| owned.owner == Owner::Init) {
        owned.fingerprints.retain(|fingerprint| !footer.contains(&fingerprint.digest));
    }
    record.owners.retain(|owned| !owned.fingerprints.is_empty());
}
