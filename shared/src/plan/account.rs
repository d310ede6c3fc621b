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
    api::{KeyState, KeyStatus, State, Value, YES, count},
    format::{Digest, Entry, Tally, differ},
    ledger::{Owner, OwnerEntries, Record, go},
    plan::admit::{Contributor, Decision, FixedEntries, Winners},
};

impl Inputs<'_> {
    pub fn verdict(&self, given: &Given<'_>, decision: &Decision, changes: bool) -> Verdict {
        let (key, Given { fragment, check_result, .. }) = (self.key, given);
        let shadowed = || given.contribution.shadowed.iter().filter(|entry| !entry.is_vacancy());
        let problem =
            check_result.problem.clone().or_else(|| decision.problem.clone().map(|problem| key.stored.redact(problem)));
        let usage =
            if problem.is_none() && !fragment.is_frozen() { given.usage() } else { self.usage(&decision.entries) };
        let mut verdict =
            Verdict { bytes: check_result.bytes, usage, ..fragment.verdict(key.name, State::Pending, problem) };
        if let Some(first) = shadowed().next().filter(|_| verdict.problem.is_none() && !verdict.is_pinned) {
            verdict.shadowed = shadowed().count();
            let entries =
                if verdict.shadowed == 1 { "1 entry is".into() } else { format!("{} entries are", verdict.shadowed) };
            let (line, advice) = (first.line, fragment.how_to_adopt());
            verdict.remark = Some(format!("line {line}: {entries} shadowed by another writer's copy; {advice}"));
        }
        verdict.state = match &decision.problem {
            Some(_) if decision.entries.is_empty() => State::Rejected,
            Some(_) => State::Stale,
            None if changes && differ(self.ownership.of(fragment.owner), &decision.entries) => State::Pending,
            None => verdict.written_state(),
        };
        verdict
    }

    pub fn record(&self, fixed: &FixedEntries<'_>, decisions: &[Decision], winners: &Winners<'_>) -> Record {
        let (keeps_foreign, salt) = (self.key.keeps_foreign(), self.key.stored.salt);
        // A base under `Keep` is not listed, but the marks' order must tell its ending from equal entries of ours.
        let ending = Tally::of(fixed.of(Contributor::Ending));
        let mut leading: Vec<_> = fixed.base.iter().filter(|entry| !keeps_foreign || entry.is_vacancy()).collect();
        let mut seen = Tally::default();
        leading.reverse();
        leading.retain(|entry| seen.add(entry.digest) >= ending.get(entry.digest));
        leading.reverse();

        let fragments = self.key.fragments.iter().zip(decisions);
        let init = fixed.of(Contributor::Init).filter(|entry| winners.over(entry).is_none());
        let before = [OwnerEntries::of(Owner::Base, leading, salt), OwnerEntries::of(Owner::Init, init, salt)];
        let after = [(Owner::Footer, Contributor::Footer), (Owner::Base, Contributor::Ending)];
        let owners = (before.into_iter())
            .chain(fragments.map(|(fragment, decision)| OwnerEntries::of(fragment.owner, &*decision.entries, salt)))
            .chain(after.map(|(owner, contributor)| OwnerEntries::of(owner, fixed.of(contributor), salt)));
        let (format, created) = (self.reader.format.clone(), self.ownership.created);
        let record = Record::new(format, keeps_foreign, created, owners.flatten().collect());
        let has_ours = record.owners.iter().any(|owned| owned.owner != Owner::Base);
        Record { has_adopted: has_ours && self.key.has_adopted(), ..record }
    }

    /// Adds to a record what follows from the value that is written: its order, and what each source counts.
    pub fn complete(&self, record: &mut Record, placed: &[(&Entry, Contributor)], verdicts: &[Verdict]) {
        if self.reader.format.is_splittable() {
            record.order.copies = self.copies(placed);
        } else {
            // A part is found again behind the one before it.
            let owned = |(part, contributor): &(&Entry, Contributor)| {
                OwnerEntries::of(self.owner(*contributor), [*part], self.key.stored.salt)
            };
            record.owners = placed.iter().filter_map(owned).collect();
        }
        if self.key.is_metered {
            for (fragment, verdict) in self.key.fragments.iter().zip(verdicts).filter(|(_, it)| it.usage.entries > 0) {
                let is_accepted = verdict.problem.is_none() && !fragment.is_frozen();
                let size = if is_accepted { Some(verdict.usage.bytes) } else { self.last_size(fragment.owner) };
                record.sizes.extend(size.map(|size| (fragment.owner, size)));
            }
        }
    }

    /// For each entry that is both merged and in the base, whether each copy is the base's.
    fn copies(&self, placed: &[(&Entry, Contributor)]) -> BTreeMap<Digest, Vec<bool>> {
        let in_base = Tally::of(&self.ownership.base);
        let merged =
            placed.iter().filter(|(entry, contributor)| !contributor.is_base() && in_base.get(entry.digest) > 0);
        let in_both = Tally::of(merged.map(|(entry, _)| *entry).filter(|entry| entry.sequence().is_some()));
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for (entry, contributor) in placed.iter().filter(|(entry, _)| in_both.get(entry.digest) > 0) {
            copies.entry(self.key.stored.salt.on(entry.digest)).or_default().push(contributor.is_base());
        }
        copies
    }

    fn owner(&self, contributor: Contributor) -> Owner {
        match contributor {
            Contributor::Base | Contributor::Ending => Owner::Base,
            Contributor::Init => Owner::Init,
            Contributor::Source(index) => self.key.fragments[index].owner,
            Contributor::Footer => Owner::Footer,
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
        Usage::of(self.contribution.ours.len(), || self.check_result.counted)
    }
}
