//! Knowing what is ours in one key: from the Go controller's status, the ledger, our own status, or not at all.

use std::collections::BTreeMap;

use crate::{
    api::{KeyStatus, Strategy},
    entry::Entry,
    ledger::{self, Owner, Record, Recovered},
    object::Value,
    problem::{Fault, Reason},
    strategy::{Cut, Position, Split, says},
};

/// What the cluster has stored about one key.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub live: Option<&'a Value>,
    pub listing: Listing<'a>,
    pub status: Option<&'a KeyStatus>,
    pub is_secret: bool,
    /// Whether what is wrong with the value must be told without details.
    pub is_withheld: bool,
    /// Whether no annotation gives the target a MergeTarget, as after a release that left the ledger behind.
    pub is_unmanaged: bool,
}

/// What the target's annotations say about one key.
#[derive(Clone, Copy)]
pub enum Listing<'a> {
    Recorded(&'a Record),
    /// The ledger says that it has entries of ours, and not which.
    Uncut,
    /// There is no ledger, but the target is annotated as ours.
    Lost,
    /// Nothing says that it is ours.
    Unlisted,
}

pub struct Origin<'a> {
    /// Whether we have written the key before.
    pub adopted: bool,
    pub created: bool,
    pub base: Vec<Entry>,
    /// Each owner's entries in the live value.
    pub ours: BTreeMap<Owner, Vec<Entry>>,
    /// The owners with entries in the live value that cannot be read under the new cut.
    pub unreadable: BTreeMap<Owner, Fault>,
    /// The record, if it was made under the same cut.
    pub record: Option<&'a Record>,
    /// The live value under the cut, if finding ours has split it already.
    pub live: Option<Split>,
    /// Whether another writer has removed or changed entries of ours.
    pub damaged: bool,
    /// How many entries stay foreign only because the ledger was lost.
    pub unaccounted: usize,
}

impl<'a> Past<'a> {
    pub fn record(&self) -> Option<&'a Record> {
        if let Listing::Recorded(record) = self.listing { Some(record) } else { None }
    }

    /// A fault that came from looking at the whole value, as it may be told.
    pub fn told(&self, fault: Fault) -> Fault {
        if self.is_withheld { fault.withheld() } else { fault }
    }

    /// The status, if it has seen the key written.
    pub fn written_status(&self) -> Option<&'a KeyStatus> {
        self.status.filter(|status| status.is_adopted())
    }

    pub fn is_from_go(&self) -> bool {
        self.status.is_some_and(KeyStatus::is_from_go)
    }

    /// Whether the key may have entries of ours.
    pub fn may_be_ours(&self) -> bool {
        match self.listing {
            Listing::Recorded(_) | Listing::Uncut => true,
            Listing::Lost => self.status.is_none_or(KeyStatus::is_adopted),
            Listing::Unlisted => self.written_status().is_some(),
        }
    }

    /// `parts` are the current `init`, fragments and `footer`, which only matter without a record.
    pub fn origin(&self, cut: &Cut, keeps_foreign: bool, parts: &[(Owner, &[Entry])]) -> Result<Origin<'a>, Fault> {
        let recover = |record| (record, ledger::recover(record, self.live.unwrap_or(&"".into()), parts));
        let recovered = self.record().map(recover);
        let is_intact = |recovered: &Recovered| !recovered.ours_are_damaged;
        let mut origin = match recovered {
            // The Go controller does not know the ledger, so after a rollback it is out of date.
            Some((record, recovered)) if !self.is_from_go() || recovered.as_ref().is_ok_and(is_intact) => {
                self.by_record(record, recovered, cut, keeps_foreign)?
            }
            _ => self.by_guess(cut, keeps_foreign, parts)?,
        };
        if let Some(status) =
            self.written_status().filter(|status| origin.adopted && (status.is_from_go() || self.record().is_none()))
        {
            origin.created = status.is_created();
        }
        Ok(origin)
    }

    fn by_record(
        &self,
        record: &'a Record,
        recovered: Result<Recovered, Fault>,
        cut: &Cut,
        keeps_foreign: bool,
    ) -> Result<Origin<'a>, Fault> {
        let base_is_fixed = self.is_from_go() || !record.keeps_foreign && (!keeps_foreign || self.live.is_none());
        let stored = self.status.and_then(KeyStatus::base).filter(|_| base_is_fixed);
        let had_base = record.holdings.iter().any(|holding| holding.owner == Owner::Base);
        let mut recovered = match recovered {
            Ok(recovered) => recovered,
            Err(_) if base_is_fixed && (stored.is_some() || !had_base) => {
                Recovered { ours_are_damaged: true, base_is_damaged: true, ..Recovered::default() }
            }
            Err(fault) => return Err(unreadable(&fault)),
        };

        let recut = |entries: Vec<Entry>| {
            if record.cut == *cut || entries.is_empty() {
                Ok(entries)
            } else {
                Ok(cut.split(&record.cut.join(&entries, None))?.present())
            }
        };
        let is_concat = record.cut.strategy() == Strategy::Concat;
        let base = match stored.filter(|_| self.written_status().is_some() || recovered.base_is_damaged) {
            Some(text) => cut.split(&text.into()).map(Split::present),
            // What was written while nobody managed the target is no edit to undo.
            None if is_concat && self.is_unmanaged && !recovered.base_is_damaged => recut(recovered.foreign),
            None if base_is_fixed && !(is_concat && recovered.base_is_damaged) => recut(recovered.base),
            None if base_is_fixed && recovered.ours_are_damaged && !recovered.foreign.is_empty() => {
                let detail = "the value was rewritten while the status was lost, so its base cannot be told from merged \
                              parts; leave only the base in it, and remove the ledger annotation";
                return Err(Fault::new(Reason::Unreadable, detail));
            }
            None => recut(recovered.foreign),
        };

        // Under Keep, an altered entry stands in for the one that we no longer have, until its source gives it again.
        for (owner, altered) in recovered.altered.into_iter().filter(|_| keeps_foreign) {
            recovered.ours.entry(owner).or_default().extend(altered);
        }
        let mut origin = Origin::new(base.map_err(|fault| unreadable(&fault))?, record.created);
        origin.damaged = recovered.ours_are_damaged;
        origin.record = Some(record).filter(|record| record.cut == *cut);
        origin.live = origin.record.and(recovered.live);
        for (owner, entries) in recovered.ours {
            match if record.cut == *cut {
                Ok(entries)
            } else {
                cut.read(&record.cut.join(&entries, None)).map(|split| split.entries)
            } {
                Ok(entries) => drop(origin.ours.insert(owner, entries)),
                Err(fault) => drop(origin.unreadable.insert(owner, fault)),
            }
        }
        Ok(origin)
    }

    fn by_guess(&self, cut: &Cut, keeps_foreign: bool, parts: &[(Owner, &[Entry])]) -> Result<Origin<'a>, Fault> {
        let split = |value: &Value| cut.split(value).map(Split::present).map_err(|fault| unreadable(&fault));
        let untouched = || {
            Ok(Origin { adopted: false, ..Origin::new(split(self.live.unwrap_or(&"".into()))?, self.live.is_none()) })
        };
        // Under Concat, a write that the status never saw would be doubled. It shows as the stored base plus fragments.
        let may_be_unseen = !self.may_be_ours() && self.status.is_some() && cut.strategy() == Strategy::Concat;
        if !self.may_be_ours() && !may_be_unseen {
            return untouched();
        }

        let stored = self.status.and_then(KeyStatus::base).map(|text| split(&text.into())).transpose()?;
        let fixed = stored.as_ref().filter(|_| !keeps_foreign || self.is_from_go() || self.live.is_none());
        let not_created = self.written_status().is_some_and(|status| !status.is_created()) && !cut.unites();
        let ours = parts.iter().copied().filter(|(owner, _)| !(not_created && *owner == Owner::Init));
        let parts: Vec<_> = stored.iter().map(|base| (Owner::Base, base.as_slice())).chain(ours).collect();
        let recovered = match ledger::guess(cut, self.live.unwrap_or(&"".into()), &parts) {
            Err(_) if fixed.is_some() => Recovered::default(),
            other => other.map_err(|fault| unreadable(&fault))?,
        };

        let unaccounted = recovered.foreign.len().saturating_sub(recovered.base.len());
        // A status in the Go controller's form does not say which object it is about. It may be another target's.
        let may_be_anothers = self.is_from_go() && matches!(self.listing, Listing::Unlisted) && self.live.is_some();
        let is_vouched_for =
            (self.written_status().is_some() && !may_be_anothers) || matches!(self.listing, Listing::Uncut);
        if (recovered.ours.is_empty() && !is_vouched_for)
            || (may_be_unseen && (unaccounted > 0 || recovered.base_is_damaged))
        {
            return untouched();
        }
        let created = self.status.map_or(recovered.ours.contains_key(&Owner::Init), KeyStatus::is_created);
        Ok(Origin {
            ours: recovered.ours,
            unaccounted: if fixed.is_some() { 0 } else { unaccounted },
            ..Origin::new(fixed.cloned().unwrap_or(recovered.foreign), created)
        })
    }

    /// The best text for a base: one that a person wrote, with its comments, if one still says the same.
    pub fn base_text(&self, cut: &Cut, origin: &Origin<'_>) -> Value {
        let live = self.live.filter(|live| !live.is_empty());
        if !cut.unites() || (origin.base.is_empty() && (origin.created || live.is_none())) {
            return if origin.base.is_empty() { "".into() } else { cut.join(&origin.base, None) };
        }
        let base = &origin.base;
        let says_base = |text: &Value| {
            let wanted = base.iter().map(|entry| (entry, Position::AmongBase));
            cut.split(text).is_ok_and(|split| says(&split.entries, wanted))
        };
        let container = || live.and_then(|live| cut.split(live).ok()?.container).filter(|_| base.is_empty());
        let stored = self.status.and_then(KeyStatus::base).map(Value::from);
        let candidates = [stored.filter(|_| origin.adopted), live.filter(|_| origin.ours.is_empty()).cloned()];
        candidates
            .into_iter()
            .flatten()
            .find(says_base)
            .unwrap_or_else(|| cut.join(&origin.base, if base.is_empty() { container() } else { None }))
    }
}

impl Origin<'_> {
    fn new(base: Vec<Entry>, created: bool) -> Self {
        let (ours, unreadable) = (BTreeMap::new(), BTreeMap::new());
        Self {
            adopted: true,
            created,
            base,
            ours,
            unreadable,
            record: None,
            live: None,
            damaged: false,
            unaccounted: 0,
        }
    }

    /// An owner's entries in the live value.
    pub fn of(&self, owner: Owner) -> &[Entry] {
        self.ours.get(&owner).map_or(&[], Vec::as_slice)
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
