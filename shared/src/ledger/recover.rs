//! Takes a live value apart again, into the base and each owner's entries.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Order, Owner, OwnerEntries, Record, Salt, copies, fingerprints, parts};
use crate::{
    api::{Diagnostic, Value},
    format::{Body, Digest, Entry, Split, Tally},
};

/// A live value, sorted by whose each entry is.
#[derive(Default)]
pub struct Recovered {
    /// Everything that is not ours, in the order of the live value.
    pub foreign: Vec<Entry>,
    /// What is left of the recorded base.
    pub base: Vec<Entry>,
    /// Whether some of the recorded base is gone.
    pub base_is_damaged: bool,
    /// The entries of ours that are still there, in each owner's order.
    pub ours: BTreeMap<Owner, Vec<Entry>>,
    /// What another writer has put in the place of entries of ours.
    pub altered: BTreeMap<Owner, Vec<Entry>>,
    /// Whether some entry of ours is gone or altered.
    pub ours_are_damaged: bool,
    /// The live value in the record's format, if it had to be split.
    pub live: Option<Split>,
    /// Each entry of the live value in its order, with the owner that it was written for. What is not ours is the base's.
    pub layout: Vec<(Owner, Entry)>,
}

/// Cuts `live` as the record says, and takes away one copy of each recorded entry. `given` only saves work.
pub fn recover(
    record: &Record,
    salt: Salt,
    live: &Value,
    given: &[(Owner, &[Entry])],
) -> Result<Recovered, Diagnostic> {
    if let Some(text) = live.text().filter(|_| !record.format.is_splittable()) {
        return Ok(parts::recover(text, &record.owners, salt, record.format.separator(), given));
    }
    let split = record.format.split(live)?;
    let recovered = take_away(split.entries.clone(), &record.owners, &record.order, salt, true);
    Ok(Recovered { live: Some(split), ..recovered })
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nobody,
    Base,
    Ours(Owner),
}

/// With `by_slot`, an entry that stands where a missing one of ours stood is ours too.
pub(super) fn take_away(
    live: Vec<Entry>,
    owners: &[OwnerEntries],
    order: &Order,
    salt: Salt,
    by_slot: bool,
) -> Recovered {
    let mut recovered = Recovered::default();
    let mut found = vec![Found::Nobody; live.len()];
    let mut missing: HashMap<Digest, Vec<Owner>> = HashMap::default();
    for ((owner, fingerprint), index) in fingerprints(owners).zip(copies::locate(&live, owners, order, salt)) {
        match (index, owner) {
            (Some(index), Owner::Base) => found[index] = Found::Base,
            (Some(index), _) => {
                // An entry that several give is written for `footer`, or else for the first of them.
                if found[index] == Found::Nobody || owner == Owner::Footer {
                    found[index] = Found::Ours(owner);
                }
                let own = recovered.ours.entry(owner).or_insert_with(|| Vec::with_capacity(1));
                own.push(Entry { latent: false, ..live[index].clone() });
            }
            (None, _) => {
                *if owner == Owner::Base { &mut recovered.base_is_damaged } else { &mut recovered.ours_are_damaged } =
                    true;
                if by_slot {
                    missing.entry(fingerprint.slot()).or_default().push(owner);
                }
            }
        }
    }

    for entries in recovered.ours.values_mut().filter(|entries| entries.len() > 1) {
        let mut tally = Tally::default();
        entries.iter_mut().for_each(|entry| entry.copy = tally.add(entry.digest));
    }

    for (entry, found) in live.into_iter().zip(found) {
        if let Found::Ours(owner) = found {
            recovered.layout.push((owner, entry));
            continue;
        }
        if found == Found::Nobody && entry.latent {
            continue;
        }
        let owners = if found == Found::Base { vec![Owner::Base] } else { displaced(&entry, salt, &mut missing) };
        let entry = Entry { latent: false, ..entry };
        if owners.contains(&Owner::Base) {
            recovered.base.push(entry.clone());
        } else if let Some(first) = owners.first() {
            recovered.layout.push((*first, entry.clone()));
            owners.into_iter().for_each(|owner| recovered.altered.entry(owner).or_default().push(entry.clone()));
            continue;
        }
        recovered.layout.push((Owner::Base, entry.clone()));
        recovered.foreign.push(entry);
    }
    recovered
}

/// The owners of the missing entry whose place `entry` has taken: the same slot, or a path that now encloses it.
fn displaced(entry: &Entry, salt: Salt, missing: &mut HashMap<Digest, Vec<Owner>>) -> Vec<Owner> {
    let enclosing = |missing: &HashMap<Digest, Vec<Owner>>| {
        let Body::Leaf { path, .. } = &entry.body else { return None };
        std::iter::once(path).chain(path.ancestors()).find_map(|path| missing.get(&salt.on(path.digest())).cloned())
    };
    missing.remove(&salt.on(entry.slot)).or_else(|| enclosing(missing)).unwrap_or_default()
}
