//! The account of a merged key: each fragment's verdict, the ledger's record and the status.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{
    KeyReport, OnWrite, Usage, Verdict,
    backup::BASE_LOST,
    key::{Given, Inputs},
    stored::Listing,
};
use crate::{
    admit::{FixedEntries, Giver, Standing, Winners},
    api::{KeyState, KeyStatus, YES},
    count::count,
    digest::Digest,
    entry::{Entry, Tally, differ},
    go,
    ledger::{Owner, Record, Stake},
    object::Value,
    problem::State,
};

impl Inputs<'_> {
    pub fn verdict(&self, given: &Given<'_>, standing: &Standing, changes: bool) -> Verdict {
        let (key, Given { fragment, judgement, .. }) = (self.key, given);
        let shadowed = || given.contribution.shadowed.iter().filter(|entry| !entry.is_vacancy());
        let fault = judgement.fault.clone().or_else(|| standing.fault.clone().map(|fault| key.stored.told(fault)));
        let usage =
            if fault.is_none() && !fragment.is_frozen() { given.usage() } else { self.usage(&standing.entries) };
        let mut verdict =
            Verdict { bytes: judgement.bytes, usage, ..fragment.verdict(key.name, State::Pending, fault) };
        if let Some(first) = shadowed().next().filter(|_| verdict.fault.is_none() && !verdict.is_pinned) {
            verdict.shadowed = shadowed().count();
            let entries =
                if verdict.shadowed == 1 { "1 entry is".into() } else { format!("{} entries are", verdict.shadowed) };
            let (line, advice) = (first.line, fragment.how_to_adopt());
            verdict.remark = Some(format!("line {line}: {entries} shadowed by another writer's copy; {advice}"));
        }
        verdict.state = match &standing.fault {
            Some(_) if standing.entries.is_empty() => State::Rejected,
            Some(_) => State::Stale,
            None if changes && differ(self.ownership.of(fragment.owner), &standing.entries) => State::Pending,
            None => verdict.written_state(),
        };
        verdict
    }

    pub fn record(&self, fixed: &FixedEntries<'_>, standings: &[Standing], winners: &Winners<'_>) -> Record {
        let (keeps_foreign, salt) = (self.key.keeps_foreign(), self.key.stored.salt);
        // A base under `Keep` is not listed, but the marks' order must tell its ending from equal entries of ours.
        let ending = Tally::of(fixed.of(Giver::Ending));
        let mut leading: Vec<_> = fixed.base.iter().filter(|entry| !keeps_foreign || entry.is_vacancy()).collect();
        let mut seen = Tally::default();
        leading.reverse();
        leading.retain(|entry| seen.add(entry.digest) >= ending.get(entry.digest));
        leading.reverse();

        let fragments = self.key.fragments.iter().zip(standings);
        let init = fixed.of(Giver::Init).filter(|entry| winners.over(entry).is_none());
        let before = [Stake::of(Owner::Base, leading, salt), Stake::of(Owner::Init, init, salt)];
        let after = [(Owner::Footer, Giver::Footer), (Owner::Base, Giver::Ending)];
        let stakes = (before.into_iter())
            .chain(fragments.map(|(fragment, standing)| Stake::of(fragment.owner, &*standing.entries, salt)))
            .chain(after.map(|(owner, giver)| Stake::of(owner, fixed.of(giver), salt)));
        let (format, created) = (self.reader.format.clone(), self.ownership.created);
        let record = Record::new(format, keeps_foreign, created, stakes.flatten().collect());
        let has_ours = record.stakes.iter().any(|stake| stake.owner != Owner::Base);
        Record { has_adopted: has_ours && self.key.has_adopted(), ..record }
    }

    /// Adds to a record what follows from the value that is written: its order, and what each source counts.
    pub fn complete(&self, record: &mut Record, placed: &[(&Entry, Giver)], verdicts: &[Verdict]) {
        if self.reader.format.splits_back() {
            record.order.copies = self.copies(placed);
        } else {
            // A part is found again behind the one before it.
            let stake = |(part, giver): &(&Entry, Giver)| Stake::of(self.owner(*giver), [*part], self.key.stored.salt);
            record.stakes = placed.iter().filter_map(stake).collect();
        }
        if self.key.is_metered {
            for (fragment, verdict) in self.key.fragments.iter().zip(verdicts).filter(|(_, it)| it.usage.entries > 0) {
                let is_accepted = verdict.fault.is_none() && !fragment.is_frozen();
                let size = if is_accepted { Some(verdict.usage.bytes) } else { self.last_size(fragment.owner) };
                record.sizes.extend(size.map(|size| (fragment.owner, size)));
            }
        }
    }

    /// For each entry that is both merged and in the base, whether each copy is the base's.
    fn copies(&self, placed: &[(&Entry, Giver)]) -> BTreeMap<Digest, Vec<bool>> {
        let in_base = Tally::of(&self.ownership.base);
        let merged = placed.iter().filter(|(entry, giver)| !giver.is_base() && in_base.get(entry.digest) > 0);
        let in_both = Tally::of(merged.map(|(entry, _)| *entry).filter(|entry| entry.sequence().is_some()));
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for (entry, giver) in placed.iter().filter(|(entry, _)| in_both.get(entry.digest) > 0) {
            copies.entry(self.key.stored.salt.on(entry.digest)).or_default().push(giver.is_base());
        }
        copies
    }

    fn owner(&self, giver: Giver) -> Owner {
        match giver {
            Giver::Base | Giver::Ending => Owner::Base,
            Giver::Init => Owner::Init,
            Giver::Source(index) => self.key.fragments[index].owner,
            Giver::Footer => Owner::Footer,
        }
    }

    pub fn report(&self, record: &Record, value: &Value, verdicts: &[Verdict], is_degraded: bool) -> KeyReport {
        let Self { key, ownership, .. } = self;
        let objects: HashSet<_> =
            verdicts.iter().filter(|verdict| verdict.state != State::Rejected).map(|verdict| &verdict.object).collect();
        let status = KeyStatus {
            sources: Some(count(objects.len())),
            bytes: Some(count(value.len())),
            layout: self.layout_to_save(record, value),
            state: Some(if is_degraded { KeyState::Degraded } else { KeyState::Merged }),
            ..self.status()
        };
        let changes = key.stored.live != Some(value);
        let (warning_reason, warning) = self.loss(value).unzip();
        let lost_its_record =
            matches!(key.stored.listing, Listing::Lost | Listing::Unlisted) && !key.stored.status_leads();
        // A fragment that is only spelled or ordered otherwise changes no owner either.
        let may_be_ours = key.keeps_foreign() && self.reader.format.follows_spelling_or_order();
        let is_repair = ownership.is_edited()
            || (!may_be_ours && ownership.record.is_some_and(|last| last.has_same_owners(record)))
            || (ownership.adopted && lost_its_record);
        KeyReport {
            changes,
            undoes: changes && is_repair,
            warning,
            warning_reason: warning_reason.unwrap_or_default(),
            ..KeyReport::new(status, OnWrite::IsAdopted)
        }
    }

    /// What is lost when `value` is written, after the reason of its Event.
    fn loss(&self, value: &Value) -> Option<(&'static str, String)> {
        let Self { key, ownership, reader, .. } = self;
        if self.has_just_lost_base() {
            return Some(("BaseLost", BASE_LOST.into()));
        }
        let unaccounted = ownership.unaccounted;
        if unaccounted > 0 && key.keeps_foreign() {
            let text = format!(
                "its ledger was lost; {unaccounted} entries that no fragment accounts for stay as another writer's"
            );
            return Some(("LedgerLost", text));
        }
        // Only the former strategy may know what a comment is.
        let former = key.stored.record().map(|record| &record.format).filter(|format| **format != reader.format);
        let live = key.stored.live.filter(|live| *live != value)?;
        let line = [&reader.format].into_iter().chain(former).find_map(|format| format.lost_comment(live, value))?;
        let text = format!("the comment at line {line} is lost, because what is around it has to be written anew");
        Some(("CommentLost", text))
    }

    /// The part of the key's status that later plans, and the Go controller, depend on.
    pub fn status(&self) -> KeyStatus {
        let Self { key, ownership, .. } = self;
        let (created, init) =
            go::created_and_init(key.settings.strategy, ownership.created, self.base_text.text(), &key.settings.init);
        KeyStatus {
            init: init.filter(|_| !key.stored.is_secret).map(str::to_owned),
            newly_created: if created { YES.into() } else { String::new() },
            adopted: (!ownership.adopted).then_some(false),
            strategy: key.settings.strategy,
            kept: key.stored.status.map(|status| status.kept.clone()).unwrap_or_default(),
            layout: key.stored.status.map(|status| status.layout.clone()).unwrap_or_default(),
            has_unsaved_base: key.stored.is_secret && ownership.has_foreign_content(),
            base_lost_at: self.base_lost_at(),
            bytes: Some(count(key.stored.live.map_or(0, Value::len))),
            ..KeyStatus::default()
        }
    }
}

impl Given<'_> {
    fn usage(&self) -> Usage {
        Usage::of(self.contribution.ours.len(), || self.judgement.counted)
    }
}
