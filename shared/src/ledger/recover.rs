//! Takes a live value apart again, into the base and each owner's entries.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Order, Owner, OwnerEntries, Record, Salt, copies, fingerprints, parts};
use crate::{
    api::{Diagnostic, Value},
    format::{Digest, Entry, Format, Split, Tally, concat},
};

/// A value that is ready to be searched for entries.
pub enum Parsed<'a> {
    Entries(Split),
    /// A `Concat` value has no structure to cut it by, so its parts are searched for in its text.
    Concat {
        text: &'a str,
        separator: Option<&'a str>,
    },
}

impl<'a> Parsed<'a> {
    pub fn new(format: &'a Format, value: &'a Value) -> Result<Self, Diagnostic> {
        match value.text() {
            Some(text) if !format.is_splittable() => Ok(Self::Concat { text, separator: format.separator() }),
            _ => format.split(value).map(Self::Entries),
        }
    }

    /// Its entries, if all of it is the base.
    pub fn as_base(&self) -> Vec<Entry> {
        match self {
            Self::Entries(split) => split.clone().present(),
            Self::Concat { text: "", .. } => Vec::new(),
            Self::Concat { text, .. } => vec![concat::part((*text).into(), 1)],
        }
    }
}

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
    /// Each entry of the live value in its order, with the owner that it was written for.
    pub layout: Vec<(Owner, Entry)>,
}

impl Recovered {
    /// Whether the base has neither lost nor gained an entry.
    pub fn base_is_as_recorded(&self) -> bool {
        !self.base_is_damaged && self.foreign.len() == self.base.len()
    }

    pub(super) fn note_missing(&mut self, owner: Owner) {
        match owner {
            Owner::Base => self.base_is_damaged = true,
            _ => self.ours_are_damaged = true,
        }
    }

    pub(super) fn add_ours(&mut self, owner: Owner, entry: Entry) {
        // Most owners have a single entry, and there can be thousands of owners.
        self.ours.entry(owner).or_insert_with(|| Vec::with_capacity(1)).push(entry);
    }

    pub(super) fn add_foreign(&mut self, entry: Entry) {
        self.layout.push((Owner::Base, entry.clone()));
        self.foreign.push(entry);
    }
}

/// Finds one copy of each recorded entry in `live`, which is parsed in the record's format. `given` has what the
/// owners give now, and only saves work.
pub fn recover(record: &Record, salt: Salt, live: &Parsed<'_>, given: &[(Owner, &[Entry])]) -> Recovered {
    match live {
        Parsed::Entries(split) => sort_entries(&split.entries, &record.owners, &record.order, salt, Altered::IsOurs),
        Parsed::Concat { text, separator } => parts::recover(text, *separator, &record.owners, salt, given),
    }
}

/// The same for a value that is not parsed yet.
pub fn recover_from(record: &Record, salt: Salt, value: &Value) -> Result<Recovered, Diagnostic> {
    Ok(recover(record, salt, &Parsed::new(&record.format, value)?, &[]))
}

/// Without a record, an entry is taken for that of the owner who gives it now. `given` starts with the base, if one
/// is known.
pub fn guess(live: &Parsed<'_>, given: &[(Owner, &[Entry])]) -> Recovered {
    let recovered = match live {
        Parsed::Entries(split) => {
            let salt = Salt::default();
            let owners = given.iter().filter_map(|(owner, entries)| OwnerEntries::of(*owner, *entries, salt));
            sort_entries(&split.entries, &owners.collect::<Vec<_>>(), &Order::default(), salt, Altered::IsForeign)
        }
        Parsed::Concat { text, separator } => parts::guess(text, *separator, given),
    };
    // A fragment that is not in the value may simply be new.
    Recovered { ours_are_damaged: false, ..recovered }
}

/// Whose an entry is that stands in the slot of a missing one.
#[derive(Clone, Copy, PartialEq)]
enum Altered {
    IsOurs,
    IsForeign,
}

fn sort_entries(live: &[Entry], owners: &[OwnerEntries], order: &Order, salt: Salt, altered: Altered) -> Recovered {
    let mut recovered = Recovered::default();
    let mut written_for = vec![None; live.len()];
    let mut missing: HashMap<Digest, Vec<Owner>> = HashMap::default();
    for ((owner, fingerprint), index) in fingerprints(owners).zip(copies::locate(live, owners, order, salt)) {
        let Some(index) = index else {
            recovered.note_missing(owner);
            if altered == Altered::IsOurs {
                missing.entry(fingerprint.slot()).or_default().push(owner);
            }
            continue;
        };
        // An entry that several give is written for `footer`, or else for the first of them.
        if written_for[index].is_none() || matches!(owner, Owner::Base | Owner::Footer) {
            written_for[index] = Some(owner);
        }
        if owner != Owner::Base {
            recovered.add_ours(owner, Entry { latent: false, ..live[index].clone() });
        }
    }
    for entries in recovered.ours.values_mut().filter(|entries| entries.len() > 1) {
        let mut copies = Tally::default();
        for entry in entries {
            entry.copy = copies.add(entry.digest);
        }
    }

    for (entry, owner) in live.iter().zip(written_for) {
        let owners = match owner {
            Some(Owner::Base) => vec![Owner::Base],
            Some(owner) => {
                recovered.layout.push((owner, entry.clone()));
                continue;
            }
            None if entry.latent => continue,
            None => displaced(entry, salt, &mut missing),
        };
        let entry = Entry { latent: false, ..entry.clone() };
        if owners.contains(&Owner::Base) {
            recovered.base.push(entry.clone());
            recovered.add_foreign(entry);
        } else if let Some(first) = owners.first() {
            recovered.layout.push((*first, entry.clone()));
            for owner in owners {
                recovered.altered.entry(owner).or_default().push(entry.clone());
            }
        } else {
            recovered.add_foreign(entry);
        }
    }
    recovered
}

/// The owners of the missing entry whose place `entry` has taken: the same slot, or a path that now encloses it.
fn displaced(entry: &Entry, salt: Salt, missing: &mut HashMap<Digest, Vec<Owner>>) -> Vec<Owner> {
    if let Some(owners) = missing.remove(&salt.on(entry.slot)) {
        return owners;
    }
    let Some(path) = entry.path() else { return Vec::new() };
    let mut enclosing = std::iter::once(path).chain(path.ancestors());
    enclosing.find_map(|path| missing.get(&salt.on(path.digest())).cloned()).unwrap_or_default()
}
