//! Knowing what is ours in one key: from the ledger, from the status, or not at all.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::stored::{Listing, StoredKey};
use crate::{
    api::KeyStatus,
    entry::{Entry, Tally},
    go,
    ledger::{self, Owner, Record, Recovered, Salt},
    object::Value,
    problem::{Fault, Reason},
    strategy::{Format, Split},
};

/// Whose each entry of a live value is.
#[derive(Default)]
pub struct Ownership<'a> {
    /// Whether we have written the key before.
    pub adopted: bool,
    pub created: bool,
    pub base: Vec<Entry>,
    /// Each owner's entries in the live value.
    pub ours: BTreeMap<Owner, Vec<Entry>>,
    /// The owners with entries in the live value that cannot be read under the new format.
    pub unreadable: BTreeMap<Owner, Fault>,
    /// The record, if it was made under the same format.
    pub record: Option<&'a Record>,
    /// The live value in the new format, if finding ours has split it already.
    pub live: Option<Split>,
    /// Whether another writer has removed or changed entries of ours.
    pub damaged: bool,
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
    ) -> Result<Ownership<'a>, Fault> {
        let recover = |record| (record, ledger::recover(record, self.salt, self.live.unwrap_or(&"".into()), parts));
        let recovered = self.record().map(recover);
        let is_intact = |recovered: &Recovered| !recovered.ours_are_damaged;
        let mut ownership = match recovered {
            Some((record, recovered)) if !self.status_leads() || recovered.as_ref().is_ok_and(is_intact) => {
                self.by_record(record, recovered, format, keeps_foreign)?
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
        recovered: Result<Recovered, Fault>,
        format: &Format,
        keeps_foreign: bool,
    ) -> Result<Ownership<'a>, Fault> {
        let base_is_fixed = self.status_leads() || !record.keeps_foreign && (!keeps_foreign || self.live.is_none());
        let stored = self.status.and_then(KeyStatus::base).filter(|_| base_is_fixed);
        let had_base = record.stakes.iter().any(|stake| stake.owner == Owner::Base);
        let mut recovered = match recovered {
            Ok(recovered) => recovered,
            Err(_) if base_is_fixed && (stored.is_some() || !had_base) => {
                Recovered { ours_are_damaged: true, base_is_damaged: true, ..Recovered::default() }
            }
            Err(fault) => return Err(unreadable(&fault)),
        };

        let reformat = |entries: Vec<Entry>| {
            if record.format == *format || entries.is_empty() {
                Ok(entries)
            } else {
                Ok(format.split(&record.format.join(&entries, None))?.present())
            }
        };
        let is_opaque = !record.format.splits_back();
        let base = match stored.filter(|_| self.written_status().is_some() || recovered.base_is_damaged) {
            Some(text) if self.is_from_before_adoption(record, text) => {
                ledger::recover(record, self.salt, &text.into(), &[]).and_then(|rest| reformat(rest.foreign))
            }
            Some(text) => format.split(&text.into()).map(Split::present),
            // What was written while nobody managed the target is no edit to undo.
            None if is_opaque && self.is_unmanaged && !recovered.base_is_damaged => reformat(recovered.foreign),
            None if base_is_fixed && !(is_opaque && recovered.base_is_damaged) => reformat(recovered.base),
            None if base_is_fixed && recovered.ours_are_damaged && !recovered.foreign.is_empty() => {
                let detail = "the value was rewritten while the status was lost, so its base cannot be told from merged \
                              parts; leave only the base in it, and remove the ledger annotation";
                return Err(Fault::new(Reason::Unreadable, detail));
            }
            None => reformat(recovered.foreign),
        };
        // The status has the base as one text, and the next plan must find the same.
        let as_one = |base: Vec<Entry>| match base.len() {
            2.. if !format.splits_back() => format.split(&format.join(&base, None)).map(Split::present),
            _ => Ok(base),
        };
        let base = base.and_then(as_one);

        // Under Keep, an altered entry stands in for the one that we no longer have, until its source gives it again.
        for (owner, altered) in recovered.altered.into_iter().filter(|_| keeps_foreign) {
            recovered.ours.entry(owner).or_default().extend(altered);
        }
        let mut ownership = Ownership::new(base.map_err(|fault| unreadable(&fault))?, record.created);
        ownership.damaged = recovered.ours_are_damaged;
        ownership.record = Some(record).filter(|record| record.format == *format);
        ownership.live = ownership.record.and(recovered.live);
        for (owner, entries) in recovered.ours {
            let reread = |entries: Vec<Entry>| Ok(format.read(&record.format.join(&entries, None))?.entries);
            match if ownership.record.is_some() { Ok(entries) } else { reread(entries) } {
                Ok(entries) => drop(ownership.ours.insert(owner, entries)),
                Err(fault) => drop(ownership.unreadable.insert(owner, fault)),
            }
        }
        Ok(ownership)
    }

    /// Whether the status has yet to hear that `adopt` has made the base smaller.
    fn is_from_before_adoption(&self, record: &Record, base: &str) -> bool {
        let is_recorded = || {
            let stakes = record.stakes.iter().filter(|it| it.owner == Owner::Base).cloned().collect();
            let found = ledger::recover(&Record { stakes, ..record.clone() }, self.salt, &base.into(), &[]);
            found.is_ok_and(|found| !found.base_is_damaged && found.foreign.len() == found.base.len())
        };
        record.is_handed_over && !self.status_leads() && !is_recorded()
    }

    fn by_guess(
        &self,
        format: &Format,
        keeps_foreign: bool,
        parts: &[(Owner, &[Entry])],
    ) -> Result<Ownership<'a>, Fault> {
        let split = |value: &Value| format.split(value).map(Split::present).map_err(|fault| unreadable(&fault));
        let untouched = || {
            Ok(Ownership {
                adopted: false,
                ..Ownership::new(split(self.live.unwrap_or(&"".into()))?, self.live.is_none())
            })
        };
        // Under Concat, a write that the status never saw would be doubled. It shows as the stored base plus fragments.
        let may_be_unseen = !self.may_be_ours() && self.status.is_some() && !format.splits_back();
        if !self.may_be_ours() && !may_be_unseen {
            return untouched();
        }

        let stored = self.status.and_then(KeyStatus::base).map(|text| split(&text.into())).transpose()?;
        let fixed = stored.as_ref().filter(|_| !keeps_foreign || self.status_leads() || self.live.is_none());
        let not_created = self.written_status().is_some_and(|status| !status.is_created()) && !format.splits_back();
        let ours = parts.iter().copied().filter(|(owner, _)| !(not_created && *owner == Owner::Init));
        let parts: Vec<_> = stored.iter().map(|base| (Owner::Base, base.as_slice())).chain(ours).collect();
        let recovered = match ledger::guess(format, self.live.unwrap_or(&"".into()), &parts) {
            Err(_) if fixed.is_some() => Recovered::default(),
            other => other.map_err(|fault| unreadable(&fault))?,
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
        Ok(Ownership {
            ours: recovered.ours,
            unaccounted: if fixed.is_some() { 0 } else { unaccounted },
            ..Ownership::new(fixed.cloned().unwrap_or(recovered.foreign), created)
        })
    }

    /// The best text for a base: one that a person wrote, with its comments, if one still says the same.
    pub fn base_text(&self, format: &Format, ownership: &Ownership<'_>) -> Value {
        let live = self.live.filter(|live| !live.is_empty());
        if !format.splits_back() || (ownership.base.is_empty() && (ownership.created || live.is_none())) {
            return if ownership.base.is_empty() { "".into() } else { format.join(&ownership.base, None) };
        }
        let base = &ownership.base;
        let container = || format.split(live.filter(|_| base.is_empty())?).ok()?.container;
        let stored = self.status.and_then(KeyStatus::base).map(Value::from);
        let candidates = [stored.filter(|_| ownership.adopted), live.filter(|_| ownership.ours.is_empty()).cloned()];
        candidates
            .into_iter()
            .flatten()
            .find(|text| format.is_text_of(text, base))
            .or_else(|| {
                format.edit(
                    live?.text().filter(|it| !base.is_empty() || it.contains('#'))?,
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

    /// The same, with what another writer has removed or altered put right, if `given` is what the record lists.
    pub fn held_by(&self, owner: Owner, given: &[Entry], salt: Salt) -> Vec<Entry> {
        let stakes = self.record.iter().filter(|_| self.damaged).flat_map(|record| &record.stakes);
        let known = || self.of(owner).iter().chain(given);
        let known: HashMap<_, _> = known().filter(|_| self.damaged).map(|it| (salt.on(it.digest), it)).collect();
        let mut copies = Tally::default();
        let marks = stakes.filter(|stake| stake.owner == owner).flat_map(|stake| &stake.marks);
        let whole =
            marks.map(|mark| known.get(&mark.digest).map(|it| Entry { copy: copies.add(it.digest), ..(*it).clone() }));
        whole.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).unwrap_or_else(|| self.of(owner).to_vec())
    }

    pub fn has_foreign_content(&self) -> bool {
        self.base.iter().any(|entry| !entry.is_blank())
    }
}

fn unreadable(fault: &Fault) -> Fault {
    Fault {
        line: fault.line,
        ..Fault::new(Reason::Unreadable, format_args!("in the target's own value: {}", fault.detail))
    }
}
