//! Knowing what is ours in one key: from the ledger, from the status, or not at all.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::stored::{Listing, StoredKey};
use crate::{
    api::{Diagnostic, KeyStatus, Reason, Value},
    format::{Entry, Format, Split, Tally},
    ledger::{self, Basis, Order, Owner, Record, Recovered, Salt, go},
};

/// Whose each entry of a live value is.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is known by itself")]
pub struct Ownership<'a> {
    /// Whether we have written the key before.
    pub adopted: bool,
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
    /// The live value in the new format, if finding ours has split it already.
    pub live: Option<Split>,
    /// The base's own text, if the live value was joined from texts, comments and all, and is now to be a tree.
    pub base_before_tree: Option<Value>,
    /// Whether another writer has removed or changed entries of ours.
    pub damaged: bool,
    /// Whether another writer has changed a base that is fixed.
    base_is_edited: bool,
    /// How many entries stay in the base only because the ledger was lost.
    pub unaccounted: usize,
}

impl<'a> StoredKey<'a> {
    /// `parts` are the current `init`, fragments and `footer`, which only matter without a record.
    pub fn ownership(
        &self,
        format: &Format,
        keeps_foreign: bool,
        parts: &[(Owner, &[Entry])],
    ) -> Result<Ownership<'a>, Diagnostic> {
        let recover = |record| (record, ledger::recover(record, self.salt, self.live.unwrap_or(&"".into()), parts));
        let recovered = self.record().map(recover);
        let is_intact = |recovered: &Recovered| !recovered.ours_are_damaged;
        let mut ownership = match recovered {
            Some((record, recovered)) if !self.status_leads() || recovered.as_ref().is_ok_and(is_intact) => {
                let mut ownership = self.by_record(record, recovered, format, keeps_foreign)?;
                if self.is_from_copy && keeps_foreign && ownership.record.is_some() && self.live.is_some() {
                    self.claim_unrecorded(&mut ownership, format, parts);
                }
                ownership
            }
            _ => self.by_guess(format, keeps_foreign, parts)?,
        };
        if let Some(status) = self.written_status().filter(|_| ownership.adopted && self.current_record().is_none()) {
            ownership.created = status.is_created();
        }
        Ok(ownership)
    }

    fn by_record(
        &self,
        record: &'a Record,
        recovered: Result<Recovered, Diagnostic>,
        format: &Format,
        keeps_foreign: bool,
    ) -> Result<Ownership<'a>, Diagnostic> {
        // A key that is deleted comes back with its base. Only a value that is there and empty clears that.
        let base_is_fixed = self.status_leads() || self.live.is_none() || !(record.keeps_foreign || keeps_foreign);
        let stored = self.status.and_then(KeyStatus::base).filter(|_| base_is_fixed);
        let had_base = record.owners.iter().any(|owned| owned.owner == Owner::Base);
        let mut recovered = match recovered {
            Ok(recovered) => recovered,
            Err(_) if base_is_fixed && (stored.is_some() || !had_base) => {
                Recovered { ours_are_damaged: true, base_is_damaged: true, ..Recovered::default() }
            }
            Err(problem) => return Err(unreadable(&problem)),
        };

        let base_is_edited = base_is_fixed
            && !(self.status_leads() || self.is_unmanaged || record.is_handed_over)
            && (recovered.base_is_damaged || recovered.foreign.len() > recovered.base.len());

        let reformat = |entries: Vec<Entry>| {
            if record.format == *format || entries.is_empty() {
                return Ok(entries);
            }
            // Another dialect may find a meaning in the layout.
            let live = self.live.and_then(Value::text).filter(|_| record.format.orders_keys());
            let own_text = live.and_then(|live| record.format.edit(live, &Vec::from_iter(&entries), None));
            Ok(format.split(&own_text.unwrap_or_else(|| record.format.join(&entries, None)))?.present())
        };
        let is_opaque = !record.format.is_splittable();
        let becomes_tree = format.is_tree() && !record.format.is_tree();
        let base_before_tree = becomes_tree.then(|| record.format.join(&recovered.foreign, None));
        let base = match stored.filter(|_| self.written_status().is_some() || recovered.base_is_damaged) {
            Some(text) if self.is_from_before_adoption(record, text) => {
                ledger::recover(record, self.salt, &text.into(), &[]).and_then(|rest| reformat(rest.foreign))
            }
            Some(text) => self.split_base(record, format, text),
            // What was written while nobody managed the target is no edit to undo.
            None if is_opaque && self.is_unmanaged && !recovered.base_is_damaged => reformat(recovered.foreign),
            None if base_is_fixed && !(is_opaque && recovered.base_is_damaged) => reformat(recovered.base),
            None if base_is_fixed && recovered.ours_are_damaged && !recovered.foreign.is_empty() => {
                let detail = "the value was rewritten while the status was lost, so its base cannot be told from merged \
                              parts; leave only the base in it, and remove the ledger annotation";
                return Err(Diagnostic::new(Reason::Unreadable, detail));
            }
            None => reformat(recovered.foreign),
        };

        // Under Keep, an altered entry stands in for the one that we no longer have, until its source gives it again.
        for (owner, altered) in recovered.altered.into_iter().filter(|_| keeps_foreign) {
            recovered.ours.entry(owner).or_default().extend(altered);
        }
        let mut ownership = Ownership::new(base.map_err(|problem| unreadable(&problem))?, record.created);
        (ownership.damaged, ownership.base_is_edited) = (recovered.ours_are_damaged, base_is_edited);
        ownership.record = Some(record).filter(|record| record.format == *format);
        ownership.live = ownership.record.and(recovered.live);
        ownership.base_before_tree = base_before_tree;
        for (owner, entries) in recovered.ours {
            let reread = |entries: Vec<Entry>| {
                let text = record.format.join(&entries, None);
                let only_dialect_differs = format.orders_keys() && format.has_syntax_of(&record.format);
                Ok(if only_dialect_differs { format.read_kept(&text) } else { format.read(&text) }?.entries)
            };
            match if ownership.record.is_some() { Ok(entries) } else { reread(entries) } {
                Ok(entries) => drop(ownership.ours.insert(owner, entries)),
                Err(problem) => drop(ownership.unreadable.insert(owner, problem)),
            }
        }
        (ownership.layout, ownership.order) = match ownership.record {
            Some(_) => (recovered.layout, record.order.clone()),
            // What is remembered of entries means nothing once they are cut in another way.
            None => (
                cut_anew(&recovered.layout, &record.format, format),
                Order::unknown(record.order.forgotten().basis.max(Basis::MergeOrder)),
            ),
        };
        Ok(ownership)
    }

    /// The saved base. Where merged parts stand in it, it is in the pieces that the record lists.
    fn split_base(&self, record: &Record, format: &Format, text: &str) -> Result<Vec<Entry>, Diagnostic> {
        let of_base = record.of_base();
        if record.format == *format && !format.is_splittable() && of_base.owners.len() > 1 {
            let pieces = ledger::recover(&of_base, self.salt, &text.into(), &[])?.foreign;
            if format.join(&pieces, None).text() == Some(text) {
                return Ok(pieces);
            }
        }
        format.split(&text.into()).map(Split::present)
    }

    /// The copy of the ledger lacks the last write if a crash came between the two. What that write added is in a
    /// fragment and not in the saved base.
    fn claim_unrecorded(&self, ownership: &mut Ownership<'_>, format: &Format, parts: &[(Owner, &[Entry])]) {
        let Some(Ok(saved)) = self.status.and_then(KeyStatus::base).map(|text| format.split(&text.into())) else {
            return;
        };
        let (saved, mut contributors) = (Tally::of(&saved.entries), HashMap::default());
        for (owner, entries) in parts {
            let had = Tally::of(ownership.of(*owner));
            for entry in entries.iter().filter(|entry| saved.get(entry.digest) + had.get(entry.digest) == 0) {
                contributors.entry(entry.digest).or_insert(*owner);
            }
        }
        for (owner, entry) in ownership.layout.iter_mut().filter(|(owner, _)| *owner == Owner::Base) {
            if let Some(contributor) = contributors.remove(&entry.digest) {
                *owner = contributor;
                ownership.ours.entry(contributor).or_default().push(entry.clone());
            }
        }
        let base = ownership.layout.iter().filter(|(owner, _)| *owner == Owner::Base);
        ownership.base = base.map(|(_, entry)| Entry { latent: false, ..entry.clone() }).collect();
    }

    /// Whether the status has yet to hear that `adopt` has made the base smaller.
    fn is_from_before_adoption(&self, record: &Record, base: &str) -> bool {
        let is_recorded = || {
            let found = ledger::recover(&record.of_base(), self.salt, &base.into(), &[]);
            found.is_ok_and(|found| !found.base_is_damaged && found.foreign.len() == found.base.len())
        };
        record.is_handed_over && !self.status_leads() && !is_recorded()
    }

    fn by_guess(
        &self,
        format: &Format,
        keeps_foreign: bool,
        parts: &[(Owner, &[Entry])],
    ) -> Result<Ownership<'a>, Diagnostic> {
        let split = |value: &Value| format.split(value).map(Split::present).map_err(|problem| unreadable(&problem));
        let untouched = || {
            let base = split(self.live.unwrap_or(&"".into()))?;
            let layout = base.iter().map(|entry| (Owner::Base, entry.clone())).collect();
            Ok(Ownership { adopted: false, layout, ..Ownership::new(base, self.live.is_none()) })
        };
        // Under Concat, a write that the status never saw would be doubled. It shows as the stored base plus fragments.
        let may_be_unseen = !self.may_be_ours() && self.status.is_some() && !format.is_splittable();
        if !self.may_be_ours() && !may_be_unseen {
            return untouched();
        }

        let stored = self.status.and_then(KeyStatus::base).map(|text| split(&text.into())).transpose()?;
        let fixed = stored.as_ref().filter(|_| !keeps_foreign || self.status_leads() || self.live.is_none());
        let not_created = self.written_status().is_some_and(|status| !status.is_created()) && !format.is_splittable();
        let ours = parts.iter().copied().filter(|(owner, _)| !(not_created && *owner == Owner::Init));
        let parts: Vec<_> = stored.iter().map(|base| (Owner::Base, base.as_slice())).chain(ours).collect();
        let recovered = match ledger::guess(format, self.live.unwrap_or(&"".into()), &parts) {
            Err(_) if fixed.is_some() => Recovered::default(),
            other => other.map_err(|problem| unreadable(&problem))?,
        };

        let unaccounted = recovered.foreign.len().saturating_sub(recovered.base.len());
        let may_be_anothers =
            go::may_be_misplaced(self.status) && matches!(self.listing, Listing::Unlisted) && self.live.is_some();
        let is_vouched_for =
            (self.written_status().is_some() && !may_be_anothers) || matches!(self.listing, Listing::Uncut);
        if (recovered.ours.is_empty() && !is_vouched_for)
            || (may_be_unseen && (unaccounted > 0 || recovered.base_is_damaged))
        {
            return untouched();
        }
        let created = self.status.map_or(recovered.ours.contains_key(&Owner::Init), KeyStatus::is_created);
        // The Go controller joined the parts in no order, always behind the base. A status that is ours and has no copy
        // of the ledger may have been stored just before the write that takes over from it.
        let mut from_ours = recovered.layout.iter().skip_while(|(owner, _)| *owner == Owner::Base);
        let base_follows_ours = from_ours.any(|(owner, _)| *owner == Owner::Base);
        let keeps_order = match (self.status_leads(), format.is_splittable()) {
            (true, _) => false,
            (false, true) => base_follows_ours || self.status.is_none() || self.is_secret,
            (false, false) => base_follows_ours && stored.is_none(),
        };
        let saved_base = self.status.and_then(KeyStatus::base);
        let starts_with = |base: &str| self.live.and_then(Value::text).is_some_and(|live| live.starts_with(base));
        let may_be_joined_texts = self.status_leads() || (!keeps_order && saved_base.is_some_and(starts_with));
        Ok(Ownership {
            base_before_tree: (format.is_tree() && may_be_joined_texts).then(|| saved_base.unwrap_or_default().into()),
            ours: recovered.ours,
            layout: recovered.layout,
            order: Order::unknown(if keeps_order { Basis::AsFound } else { Basis::MergeOrder }),
            unaccounted: if fixed.is_some() { 0 } else { unaccounted },
            ..Ownership::new(fixed.cloned().unwrap_or(recovered.foreign), created)
        })
    }

    /// The best text for a base: one that a person wrote, with its comments, if one still says the same.
    pub fn base_text(&self, format: &Format, ownership: &Ownership<'_>) -> Value {
        let live = self.live.filter(|live| !live.is_empty());
        if !format.is_splittable() || (ownership.base.is_empty() && (ownership.created || live.is_none())) {
            return if ownership.base.is_empty() { "".into() } else { format.join(&ownership.base, None) };
        }
        let base = &ownership.base;
        let container = || format.split(live.filter(|_| base.is_empty())?).ok()?.container;
        let stored = self.status.and_then(KeyStatus::base).map(Value::from);
        let candidates = [
            stored.filter(|_| ownership.adopted),
            ownership.base_before_tree.clone(),
            live.filter(|_| ownership.ours.is_empty()).cloned(),
        ];
        candidates
            .into_iter()
            .flatten()
            .find(|text| format.is_text_of(text, base))
            .or_else(|| {
                format.edit(
                    live?.text().filter(|it| !base.is_empty() || it.contains(['#', ';', '/']))?,
                    &Vec::from_iter(base),
                    container(),
                )
            })
            .unwrap_or_else(|| format.join(base, container()))
    }
}

impl Ownership<'_> {
    fn new(base: Vec<Entry>, created: bool) -> Self {
        Self { adopted: true, created, base, ..Self::default() }
    }

    /// An owner's entries in the live value.
    pub fn of(&self, owner: Owner) -> &[Entry] {
        self.ours.get(&owner).map_or(&[], Vec::as_slice)
    }

    /// What an owner was last accepted with: its entries in the live value, and those that are [restored](Self::restore).
    pub fn last(&self, owner: Owner) -> &[Entry] {
        self.restored.get(&owner).map_or_else(|| self.of(owner), Vec::as_slice)
    }

    /// Puts right what another writer has removed or altered of each source, if `known` has all of that.
    pub fn restore(&mut self, known: &[Entry], salt: Salt) {
        let (Some(record), [_, ..]) = (self.record, known) else { return };
        let all = known.iter().chain(self.ours.values().flatten());
        let by_digest: HashMap<_, _> = all.map(|entry| (salt.on(entry.digest), entry)).collect();
        for owned in record.owners.iter().filter(|owned| owned.owner.is_source()) {
            let mut copies = Tally::default();
            let entries = owned.fingerprints.iter().map(|fingerprint| {
                let entry = *by_digest.get(&fingerprint.digest)?;
                Some(Entry { copy: copies.add(entry.digest), ..entry.clone() })
            });
            if let Some(entries) = entries.collect() {
                self.restored.insert(owned.owner, entries);
            }
        }
    }

    /// Whether the live value has an edit of another writer's that a write undoes.
    pub fn is_edited(&self) -> bool {
        self.damaged || self.base_is_edited
    }

    pub fn has_foreign_content(&self) -> bool {
        self.base.iter().any(|entry| !entry.is_blank())
    }
}

/// The layout of a value in another format. What cannot be read in that is left out.
fn cut_anew(layout: &[(Owner, Entry)], old: &Format, new: &Format) -> Vec<(Owner, Entry)> {
    let mut entries = Vec::new();
    for run in layout.chunk_by(|(a, _), (b, _)| a == b) {
        let text = old.join(run.iter().map(|(_, entry)| entry), None);
        entries.extend(new.split(&text).unwrap_or_default().present().into_iter().map(|entry| (run[0].0, entry)));
    }
    entries
}

fn unreadable(problem: &Diagnostic) -> Diagnostic {
    Diagnostic {
        line: problem.line,
        ..Diagnostic::new(Reason::Unreadable, format_args!("in the target's own value: {}", problem.detail))
    }
}
