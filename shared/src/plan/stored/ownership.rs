//! Sorts the entries of a key's live value into the base and each owner's, as its [`Evidence`] says.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{
    Reported, StoredKey,
    evidence::{Evidence, FixedBase},
};
use crate::{
    api::{Diagnostic, Reason, Value},
    format::{Entry, Format, Path, Split, Tally, has_exactly},
    ledger::{self, Basis, Order, Owner, OwnerEntries, Parsed, Record, Recovered, Salt},
    plan::concat,
};

/// Whose each entry of a live value is.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is known by itself")]
pub struct Ownership<'a> {
    /// Whether we have written the key before.
    pub was_written: bool,
    /// Whether we created the key, or will.
    pub created: bool,
    pub base: Vec<Entry>,
    /// Each owner's entries in the live value.
    pub ours: BTreeMap<Owner, Vec<Entry>>,
    /// All that an owner had, where another writer has removed some of it and its text is known from elsewhere.
    restored: BTreeMap<Owner, Vec<Entry>>,
    /// The entries of the live value in their order, each with its owner.
    pub layout: Vec<(Owner, Entry)>,
    /// What is remembered of their order.
    pub order: Order,
    /// The owners with entries in the live value that cannot be read under the new format.
    pub unreadable: BTreeMap<Owner, Diagnostic>,
    /// The record, if it was made under the same format.
    pub record: Option<&'a Record>,
    /// The parsed live value. None under `Concat`, and if it cannot be read.
    pub live: Option<Split>,
    /// The base's own text, if the live value was joined from texts, comments and all, and is now to be a tree.
    pub base_before_tree: Option<Value>,
    /// Whether another writer has removed or changed entries of ours.
    pub damaged: bool,
    /// Whether the live value has any edit of another writer's that a write undoes.
    pub is_edited: bool,
    /// How many entries stay in the base only because the ledger was lost.
    pub unaccounted: usize,
}

/// All that is needed to work out an [`Ownership`].
#[derive(Clone, Copy)]
pub struct OwnerSearch<'a, 's> {
    pub stored: &'s StoredKey<'a>,
    pub format: &'s Format,
    pub keeps_foreign: bool,
    /// What `init`, `footer` and the fragments give now.
    pub given: &'s [(Owner, &'s [Entry])],
}

impl<'a> OwnerSearch<'a, '_> {
    pub fn run(self) -> Result<Ownership<'a>, Diagnostic> {
        let Self { stored, format, given, .. } = self;
        let value = stored.live.cloned().unwrap_or_else(|| "".into());
        // This is the only place where a plan parses the live value in the key's format.
        let live = Parsed::new(format, &value);
        let recover = |record: &Record| match &live {
            _ if record.format != *format => ledger::recover_from(record, stored.salt, &value),
            Ok(live) => Ok(ledger::recover(record, stored.salt, live, given)),
            Err(problem) => Err(problem.clone()),
        };
        let mut ownership = match Evidence::of(stored, format) {
            Evidence::Ledger(record) => self.by_record(record, recover(record))?,
            Evidence::LedgerBeforeGo(record) => match recover(record) {
                Ok(found) if !found.ours_are_damaged => self.by_record(record, Ok(found))?,
                _ => self.by_fragments(Evidence::Written, &live)?,
            },
            Evidence::DeletedWhileHeld(base) => match format.split(&base.into()).map(Split::present) {
                Ok(base) if !base.is_empty() => Ownership { base, ..Ownership::default() },
                _ => self.untouched(&live)?,
            },
            Evidence::Untouched => self.untouched(&live)?,
            evidence => self.by_fragments(evidence, &live)?,
        };
        if let Ok(Parsed::Entries(split)) = live {
            ownership.live = Some(split);
        }
        Ok(ownership)
    }

    fn untouched(self, live: &Result<Parsed<'_>, Diagnostic>) -> Result<Ownership<'a>, Diagnostic> {
        let base = live.as_ref().map_err(unreadable)?.as_base();
        let layout = base.iter().map(|entry| (Owner::Base, entry.clone())).collect();
        Ok(Ownership { created: self.stored.live.is_none(), base, layout, ..Ownership::default() })
    }

    /// Whether the base stays as it was, whatever the live value has. A deleted key comes back with its base.
    fn base_is_fixed(self, keeps_foreign: bool) -> bool {
        !keeps_foreign || self.stored.is_written_by_go() || self.stored.live.is_none()
    }

    fn by_record(self, record: &'a Record, found: Result<Recovered, Diagnostic>) -> Result<Ownership<'a>, Diagnostic> {
        let Self { stored, format, keeps_foreign, .. } = self;
        let base_is_fixed = self.base_is_fixed(keeps_foreign || record.keeps_foreign);
        let had_base = record.owners.iter().any(|owned| owned.owner == Owner::Base);
        let mut found = match found {
            Ok(found) => found,
            // A value that cannot be read is replaced, if that loses no base.
            Err(_) if base_is_fixed && (stored.saved_base.is_some() || !had_base) => {
                Recovered { ours_are_damaged: true, base_is_damaged: true, ..Recovered::default() }
            }
            Err(problem) => return Err(unreadable(&problem)),
        };
        let base_may_differ =
            !base_is_fixed || stored.is_written_by_go() || stored.is_unmanaged || record.is_handed_over;
        let is_edited = found.ours_are_damaged || !(base_may_differ || found.base_is_as_recorded());
        let becomes_tree = format.is_tree() && !record.format.is_tree();
        let base_before_tree = becomes_tree.then(|| record.format.join(&found.foreign, None));

        let origin = if base_is_fixed { FixedBase::of(stored, record, &found) } else { FixedBase::Foreign };
        let base = match origin {
            FixedBase::Saved(text) => self.read_saved_base(record, &text.into()),
            FixedBase::Recorded => self.convert_base(record, found.base),
            FixedBase::Foreign => self.convert_base(record, found.foreign),
            FixedBase::Unknown => {
                let detail = "the value was rewritten while the status was lost, so its base cannot be told from merged \
                              parts; suspend the MergeTarget, leave only the base in it, and remove the ledger annotation";
                return Err(Diagnostic::new(Reason::Unreadable, detail));
            }
        };
        if keeps_foreign {
            // An altered entry stands in for the one that we no longer have, until its source gives it again.
            for (owner, altered) in found.altered {
                found.ours.entry(owner).or_default().extend(altered);
            }
        }
        let mut ownership = Ownership {
            was_written: true,
            created: if stored.is_written_by_go() { stored.saved_as_created } else { record.created },
            base: base.map_err(|problem| unreadable(&problem))?,
            ours: found.ours,
            layout: found.layout,
            order: record.order.clone(),
            record: Some(record),
            base_before_tree,
            damaged: found.ours_are_damaged,
            is_edited,
            ..Ownership::default()
        };
        if record.format != *format {
            ownership.convert(&record.format, format);
        } else if stored.is_from_copy && keeps_foreign && stored.live.is_some() {
            self.claim_unrecorded(&mut ownership);
        }
        Ok(ownership)
    }

    fn read_saved_base(self, record: &Record, text: &Value) -> Result<Vec<Entry>, Diagnostic> {
        let salt = self.stored.salt;
        let is_recorded =
            || ledger::recover_from(&record.of_base(), salt, text).is_ok_and(|found| found.base_is_as_recorded());
        // Right after `adopt`, the saved base still has the entries that were handed over.
        if record.is_handed_over && !self.stored.is_written_by_go() && !is_recorded() {
            return self.convert_base(record, ledger::recover_from(record, salt, text)?.foreign);
        }
        match concat::pieces_of_base(self.format, record, salt, text) {
            Some(pieces) => Ok(pieces),
            None => self.format.split(text).map(Split::present),
        }
    }

    /// Reads entries that were cut in the record's format again in the key's.
    fn convert_base(self, record: &Record, base: Vec<Entry>) -> Result<Vec<Entry>, Diagnostic> {
        if record.format == *self.format || base.is_empty() {
            return Ok(base);
        }
        // Another dialect may find a meaning in the layout, so that is kept.
        let own_text = match self.stored.live.and_then(Value::text) {
            Some(live) if record.format.orders_keys() => record.format.edit(live, &Vec::from_iter(&base), None),
            _ => None,
        };
        Ok(self.format.split(&own_text.unwrap_or_else(|| record.format.join(&base, None)))?.present())
    }

    /// The copy of the ledger lacks the last write if a crash came between the two. What that write added is in a
    /// fragment and not in the saved base.
    fn claim_unrecorded(self, ownership: &mut Ownership<'_>) {
        let Some(Ok(saved)) = self.stored.saved_base.map(|text| self.format.split(&text.into())) else { return };
        let saved = Tally::of(&saved.entries);
        let mut unrecorded = HashMap::default();
        for (owner, entries) in self.given {
            let had = Tally::of(ownership.of(*owner));
            for entry in entries.iter().filter(|entry| saved.get(entry.digest) + had.get(entry.digest) == 0) {
                unrecorded.entry(entry.digest).or_insert(*owner);
            }
        }
        ownership.base.clear();
        for (owner, entry) in ownership.layout.iter_mut().filter(|(owner, _)| *owner == Owner::Base) {
            if let Some(actual) = unrecorded.remove(&entry.digest) {
                *owner = actual;
                ownership.ours.entry(actual).or_default().push(entry.clone());
            } else {
                ownership.base.push(Entry { latent: false, ..entry.clone() });
            }
        }
    }

    fn by_fragments(
        self,
        evidence: Evidence<'_>,
        live: &Result<Parsed<'_>, Diagnostic>,
    ) -> Result<Ownership<'a>, Diagnostic> {
        let Self { stored, format, .. } = self;
        let saved = stored.saved_base.map(|text| format.split(&text.into()).map(Split::present));
        let saved = saved.transpose().map_err(|problem| unreadable(&problem))?;
        let base_is_fixed = saved.is_some() && self.base_is_fixed(self.keeps_foreign);
        let may_have_init = !stored.is_reported_written() || concat::uses_init(format, stored.saved_as_created);
        let mut given: Vec<_> = saved.iter().map(|base| (Owner::Base, base.as_slice())).collect();
        given.extend(self.given.iter().filter(|(owner, _)| may_have_init || *owner != Owner::Init));
        let found = match live {
            Ok(live) => ledger::guess(live, &given),
            Err(_) if base_is_fixed => Recovered::default(),
            Err(problem) => return Err(unreadable(problem)),
        };
        let was_written = match evidence {
            Evidence::PerhapsWritten => !found.ours.is_empty(),
            Evidence::PerhapsWrittenUnreported => !found.ours.is_empty() && found.base_is_as_recorded(),
            _ => true,
        };
        if !was_written {
            return self.untouched(live);
        }

        let basis = self.order_without_record(&found);
        let live_text = stored.live.and_then(Value::text);
        let starts_with_base =
            stored.saved_base.is_some_and(|base| live_text.is_some_and(|text| text.starts_with(base)));
        let may_be_joined_texts = stored.is_written_by_go() || (basis == Basis::MergeOrder && starts_with_base);
        let becomes_tree = format.is_tree() && may_be_joined_texts;
        Ok(Ownership {
            was_written,
            created: match stored.reported {
                Reported::Nothing => found.ours.contains_key(&Owner::Init),
                _ => stored.saved_as_created,
            },
            unaccounted: if base_is_fixed { 0 } else { found.foreign.len().saturating_sub(found.base.len()) },
            base: if base_is_fixed { saved.unwrap_or_default() } else { found.foreign },
            ours: found.ours,
            layout: found.layout,
            order: Order::unknown(basis),
            base_before_tree: becomes_tree.then(|| stored.saved_base.unwrap_or_default().into()),
            ..Ownership::default()
        })
    }

    /// The Go controller joined the fragments in no order, always behind the base, so such a value is put in merge
    /// order. A status of ours without a ledger may have been stored just before the write that takes over from it.
    fn order_without_record(self, found: &Recovered) -> Basis {
        let stored = self.stored;
        let mut from_ours = found.layout.iter().skip_while(|(owner, _)| *owner == Owner::Base);
        let base_follows_ours = from_ours.any(|(owner, _)| *owner == Owner::Base);
        let keeps_order = match stored.reported {
            Reported::WrittenByGo => false,
            _ if !self.format.is_splittable() => base_follows_ours && stored.saved_base.is_none(),
            Reported::Nothing => true,
            _ => base_follows_ours || stored.is_secret,
        };
        if keeps_order { Basis::AsFound } else { Basis::MergeOrder }
    }
}

impl Ownership<'_> {
    /// An owner's entries in the live value.
    pub fn of(&self, owner: Owner) -> &[Entry] {
        self.ours.get(&owner).map_or(&[], Vec::as_slice)
    }

    /// What an owner was last accepted with: its entries in the live value, and those that are [restored](Self::restore).
    pub fn last(&self, owner: Owner) -> &[Entry] {
        self.restored.get(&owner).map_or_else(|| self.of(owner), Vec::as_slice)
    }

    /// What the ledger lists for each owner, if it was made under the same format.
    pub fn recorded(&self) -> &[OwnerEntries] {
        self.record.map_or(&[], |record| &record.owners)
    }

    pub fn has_foreign_content(&self) -> bool {
        self.base.iter().any(|entry| !entry.is_blank())
    }

    /// Whether the base is no more than the empty lists or maps that our entries stand in. Another writer leaves such
    /// a one behind when it removes the last of those entries.
    pub fn base_only_frames_ours(&self) -> bool {
        let paths = self.ours.values().flatten().filter_map(Entry::path);
        let frames: HashSet<_> = paths.flat_map(Path::steps).map(|step| step.digest).collect();
        let is_frame = |entry: &Entry| self.damaged || entry.path().is_some_and(|path| frames.contains(&path.digest()));
        self.base.iter().all(|entry| entry.is_blank() || (entry.is_vacancy() && is_frame(entry)))
    }

    pub fn live_is_only_base(&self) -> bool {
        self.live.as_ref().is_some_and(|live| has_exactly(&live.entries, &self.base))
    }

    /// Puts right what another writer has removed or altered of each source, if `known` has all of that.
    pub fn restore(&mut self, known: &[Entry], salt: Salt) {
        let (Some(record), [_, ..]) = (self.record, known) else { return };
        let all = known.iter().chain(self.ours.values().flatten());
        let by_digest: HashMap<_, _> = all.map(|entry| (salt.on(entry.digest), entry)).collect();
        for owned in record.sources() {
            let mut copies = Tally::default();
            let entries = owned.digests().map(|digest| {
                let entry = *by_digest.get(&digest)?;
                Some(Entry { copy: copies.add(entry.digest), ..entry.clone() })
            });
            if let Some(entries) = entries.collect() {
                self.restored.insert(owned.owner, entries);
            }
        }
    }

    /// The best text for the base: one that a person wrote, with its comments, if one still says the same.
    pub fn base_text(&self, stored: &StoredKey<'_>, format: &Format) -> Value {
        let base = &self.base;
        let live = stored.live.filter(|live| !live.is_empty());
        if base.is_empty() && (self.created || live.is_none()) {
            return "".into();
        }
        if let Some(text) = concat::text_of(format, base) {
            return text;
        }
        let saved = if self.was_written { stored.saved_base.map(Value::from) } else { None };
        if let Some(text) = saved.iter().chain(&self.base_before_tree).find(|text| format.is_text_of(text, base)) {
            return text.clone();
        }
        if let Some(live) = live
            && self.ours.is_empty()
            && self.live_is_only_base()
        {
            return live.clone();
        }
        let container = if base.is_empty() { self.live.as_ref().and_then(|live| live.container) } else { None };
        // Without entries, the text is only worth editing if it may have comments.
        let template = live.and_then(Value::text).filter(|text| !base.is_empty() || text.contains(['#', ';', '/']));
        let edited = template.and_then(|text| format.edit(text, &Vec::from_iter(base), container));
        edited.unwrap_or_else(|| format.join(base, container))
    }

    /// Reads our entries again after the key's format has changed. The record no longer describes them.
    fn convert(&mut self, old: &Format, new: &Format) {
        let only_dialect_differs = new.orders_keys() && new.has_syntax_of(old);
        for (owner, entries) in std::mem::take(&mut self.ours) {
            let text = old.join(&entries, None);
            match if only_dialect_differs { new.read_kept(&text) } else { new.read(&text) } {
                Ok(split) => _ = self.ours.insert(owner, split.entries),
                Err(problem) => _ = self.unreadable.insert(owner, problem),
            }
        }
        for run in std::mem::take(&mut self.layout).chunk_by(|(a, _), (b, _)| a == b) {
            let text = old.join(run.iter().map(|(_, entry)| entry), None);
            let entries = new.split(&text).unwrap_or_default().present();
            self.layout.extend(entries.into_iter().map(|entry| (run[0].0, entry)));
        }
        self.order = Order::unknown(self.order.forgotten().basis.max(Basis::MergeOrder));
        self.record = None;
    }
}

fn unreadable(problem: &Diagnostic) -> Diagnostic {
    let detail = format_args!("in the target's own value: {}", problem.detail);
    Diagnostic { line: problem.line, ..Diagnostic::new(Reason::Unreadable, detail) }
}
