//! Prepares one key for admission: reads its fragments, and works out what is ours in its live value.
//!
//! Nothing here depends on the quota or on the other keys, so it is not repeated when those call for another admission.

mod fixed;

use std::{rc::Rc, sync::Arc};

pub use fixed::fixed_entries;

use super::{
    Usage,
    admit::{Contribution, Layers},
    concat,
    route::{Fragment, Routes},
    stored::{OwnerSearch, Ownership, StoredKey, StoredTarget},
};
use crate::{
    api::{Diagnostic, ForeignEntries, KeySettings, OnInvalid, Quota, Reason, Value, first_of_each},
    check::CheckResult,
    format::{Entry, Footprint, Format, ParseCache, Tally},
    fragment::{FragmentReader, Reading},
    ledger::Owner,
    select::Snapshot,
};

/// One item of `spec.data`.
pub struct DataItem<'a> {
    /// A key or a pattern.
    pub name: &'a str,
    pub settings: &'a KeySettings,
    pub reader: Result<FragmentReader<'a>, Diagnostic>,
}

/// A managed key, with all that it is planned from.
pub struct Key<'a> {
    pub snapshot: &'a Snapshot,
    pub name: &'a str,
    pub item: &'a DataItem<'a>,
    /// In merge order.
    pub fragments: Rc<Vec<Fragment<'a>>>,
    pub stored: StoredKey<'a>,
}

/// A key whose settings compile, and in which it is known what is ours.
pub struct PreparedKey<'a> {
    pub key: &'a Key<'a>,
    pub reader: &'a FragmentReader<'a>,
    pub format: &'a Format,
    pub ownership: Ownership<'a>,
    pub base_text: Value,
    /// One for each fragment, in merge order.
    pub inputs: Vec<Input<'a>>,
    layers: Layers,
    /// The entries of `init`, in their layer.
    init: Arc<[Entry]>,
}

/// One fragment, read and compared with the base.
pub struct Input<'a> {
    pub fragment: &'a Fragment<'a>,
    pub check_result: CheckResult,
    pub entries: Arc<[Entry]>,
    pub contribution: Contribution,
}

/// Why a key cannot be planned.
pub struct Unplannable {
    pub problem: Diagnostic,
    /// What is wrong with each fragment. It is empty if they were not read.
    pub of_fragments: Vec<Option<Diagnostic>>,
}

impl<'a> DataItem<'a> {
    pub fn new(name: &'a str, settings: &'a KeySettings, cache: &ParseCache) -> Self {
        Self { name, settings, reader: FragmentReader::cached(settings, cache) }
    }
}

impl<'a> Key<'a> {
    pub fn new(name: &'a str, item: &'a DataItem<'a>, target: &'a StoredTarget<'a>, routes: &Routes<'a>) -> Self {
        let stored = target.key(name);
        Self { snapshot: target.snapshot, name, item, fragments: routes.fragments(name, stored.record()), stored }
    }

    pub fn is_of_pattern(&self) -> bool {
        self.item.name != self.name
    }

    pub fn has_adopted(&self) -> bool {
        self.stored.current_record().is_some_and(|record| record.has_adopted)
    }

    pub fn keeps_foreign(&self) -> bool {
        self.item.settings.foreign_entries() == ForeignEntries::Keep
    }

    pub fn quota(&self) -> Option<&'a Quota> {
        Some(&self.snapshot.merge_target.spec.per_namespace).filter(|quota| **quota != Quota::default())
    }

    /// Whether a source keeps its entries while it is rejected, as far as no check evicts them.
    pub fn keeps_entries_of(&self, fragment: &Fragment<'_>) -> bool {
        self.item.settings.on_invalid() != OnInvalid::Drop || fragment.always_keeps_entries()
    }

    /// A source's entries without those that `dropExpired` leaves out, and a warning for each of those.
    fn unexpired(&self, format: &Format, entries: Arc<[Entry]>) -> (Arc<[Entry]>, Vec<Diagnostic>) {
        if !self.item.settings.drop_expired {
            return (entries, Vec::new());
        }
        let expired = |entry| format.expiry(entry).filter(|end| end.as_second() < self.snapshot.now.as_second());
        let mut valid = Vec::new();
        let mut warnings = Vec::new();
        for entry in entries.iter() {
            if let Some(end) = expired(entry) {
                let detail = format_args!("this certificate expired at {end}, and is left out");
                warnings.push(Diagnostic::new(Reason::Expired, detail).at(entry.line));
            } else {
                valid.push(entry.clone());
            }
        }
        (if warnings.is_empty() { entries } else { valid.into() }, warnings)
    }
}

impl<'a> PreparedKey<'a> {
    pub fn new(key: &'a Key<'a>) -> Result<Self, Unplannable> {
        let reader = usable_reader(key).map_err(|problem| Unplannable { problem, of_fragments: Vec::new() })?;
        let read = |fragment: &Fragment<'_>| {
            let mut reading = reader.read(&fragment.content, &fragment.facts(), fragment.known);
            reading.check_result.problem = reading.check_result.problem.map(|problem| fragment.redact(problem));
            reading
        };
        let readings: Vec<_> = key.fragments.iter().map(read).collect();
        let mut ownership = find_ownership(key, reader, &readings).map_err(|problem| Unplannable {
            problem,
            of_fragments: readings.iter().map(|reading| reading.check_result.problem.clone()).collect(),
        })?;
        if ownership.damaged {
            ownership.restore(&copies_of_kept(key, reader, &readings), key.stored.salt);
        }
        Ok(Self::assemble(key, reader, readings, ownership))
    }

    /// The same for fragments whose `entries` were accepted before, and are not checked again.
    pub fn of_entries(key: &'a Key<'a>, entries: Vec<Arc<[Entry]>>) -> Result<Self, Diagnostic> {
        let reader = key.item.reader.as_ref().map_err(Diagnostic::clone)?;
        let all: Vec<_> = entries.iter().flat_map(|entries| entries.iter().cloned()).collect();
        let accepted = |entries| Reading { check_result: CheckResult::default(), entries };
        let readings: Vec<_> = entries.into_iter().map(accepted).collect();
        let mut ownership = find_ownership(key, reader, &readings)?;
        ownership.restore(&all, key.stored.salt);
        Ok(Self::assemble(key, reader, readings, ownership))
    }

    fn assemble(
        key: &'a Key<'a>,
        reader: &'a FragmentReader<'a>,
        readings: Vec<Reading>,
        ownership: Ownership<'a>,
    ) -> Self {
        let format = &reader.format;
        let in_base = Tally::of(concat::shareable(format, &ownership.base));
        let layers = Layers::new(&key.item.settings.paths, ownership.base.iter().chain(&reader.footer.entries));
        let mut inputs = Vec::with_capacity(readings.len());
        for (fragment, Reading { mut check_result, mut entries }) in key.fragments.iter().zip(readings) {
            if fragment.is_frozen() {
                check_result = CheckResult::default();
                entries = ownership.last(fragment.owner).into();
            }
            let (entries, expired) = key.unexpired(format, entries);
            check_result.warnings.extend(first_of_each(expired));
            let entries = layers.apply(entries, Some(fragment.order));
            let contribution = Contribution::of(&entries, &in_base, ownership.of(fragment.owner));
            inputs.push(Input { fragment, check_result, entries, contribution });
        }
        let base_text = ownership.base_text(&key.stored, format);
        let init = layers.apply(reader.init.entries.as_slice().into(), Layers::OF_INIT);
        Self { key, reader, format, ownership, base_text, inputs, layers, init }
    }

    /// The entries that a source was last accepted with, as far as they are known and have not expired.
    pub fn last_accepted(&self, fragment: &Fragment<'_>) -> Arc<[Entry]> {
        let (last, _) = self.key.unexpired(self.format, self.ownership.last(fragment.owner).into());
        self.layers.apply(last, Some(fragment.order))
    }

    /// What entries count towards a quota when their fragment's text is not known.
    pub fn usage_of(&self, entries: &[Entry]) -> Usage {
        let is_tree = self.format.is_tree() && !entries.is_empty();
        let root = if is_tree { self.format.subject(&Vec::from_iter(entries)) } else { None };
        let bytes = root.map_or_else(
            || self.written_length(entries),
            |root| {
                // This leaves out the quotes of keys and the spelling of nulls, which others' entries decide.
                let (nodes, bytes) = root.extent(0);
                let nulls: usize = entries.iter().filter(|entry| entry.is_vacancy()).map(Entry::weight).sum();
                nodes + bytes.saturating_sub(nulls)
            },
        );
        Usage::of_fragment(entries.len(), bytes)
    }

    pub fn written_length(&self, entries: &[Entry]) -> usize {
        if entries.is_empty() { 0 } else { self.format.join(entries, None).len() }
    }

    /// About how much memory it takes.
    pub fn memory(&self) -> usize {
        let Ownership { layout, base, .. } = &self.ownership;
        let given = self.inputs.iter().flat_map(|input| input.entries.iter());
        let footprint = Footprint::of(layout.iter().map(|(_, entry)| entry).chain(base).chain(given));
        footprint.structure + footprint.text
    }
}

impl Input<'_> {
    /// What the fragment counts towards a quota by its own text.
    pub fn usage(&self) -> Usage {
        Usage::of_fragment(self.contribution.ours.len(), self.check_result.counted)
    }
}

/// Fails if the settings do not compile, do not suit the target, or need something that cannot be read.
fn usable_reader<'a>(key: &Key<'a>) -> Result<&'a FragmentReader<'a>, Diagnostic> {
    let reader = key.item.reader.as_ref().map_err(Diagnostic::clone)?;
    if !key.stored.is_secret
        && let Some(problem) = reader.secret_in_init_or_footer()
    {
        return Err(problem);
    }
    let mut checked = key.fragments.iter().filter(|fragment| !fragment.is_frozen());
    checked.find_map(|fragment| reader.lacks(&fragment.facts())).map_or(Ok(reader), Err)
}

fn find_ownership<'a>(
    key: &Key<'a>,
    reader: &FragmentReader<'_>,
    readings: &[Reading],
) -> Result<Ownership<'a>, Diagnostic> {
    // Without a record, only its own text shows which entries a rejected fragment has in the value.
    let has_record = key.stored.current_record().is_some();
    let entries = |(fragment, reading): (&Fragment<'_>, &Reading)| match reading.check_result.problem {
        Some(_) if !has_record => unchecked_entries(reader, fragment).into(),
        _ => reading.entries.clone(),
    };
    let entries: Vec<Arc<[Entry]>> = key.fragments.iter().zip(readings).map(entries).collect();
    let mut given = vec![(Owner::Init, &*reader.init.entries), (Owner::Footer, &*reader.footer.entries)];
    given.extend(key.fragments.iter().zip(&entries).map(|(fragment, entries)| (fragment.owner, &**entries)));
    OwnerSearch { stored: &key.stored, format: &reader.format, keeps_foreign: key.keeps_foreign(), given: &given }.run()
}

/// Kept entries that another writer has removed can be found again in the status, or in their source's own text.
fn copies_of_kept(key: &Key<'_>, reader: &FragmentReader<'_>, readings: &[Reading]) -> Vec<Entry> {
    let mut copies = Vec::new();
    for text in key.stored.status.iter().flat_map(|status| status.kept.values()) {
        copies.extend(reader.format.read_kept(&text.as_str().into()).unwrap_or_default().entries);
    }
    for (fragment, reading) in key.fragments.iter().zip(readings) {
        if reading.check_result.failing.is_some() {
            copies.extend(unchecked_entries(reader, fragment));
        } else if fragment.is_frozen() {
            copies.extend_from_slice(&reading.entries);
        }
    }
    copies
}

fn unchecked_entries(reader: &FragmentReader<'_>, fragment: &Fragment<'_>) -> Vec<Entry> {
    reader.cut(&fragment.content, &fragment.facts()).unwrap_or_default().entries
}
