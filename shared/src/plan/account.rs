//! The account of a merged key: each fragment's verdict, the ledger's record and the status.

use foldhash::HashSet;

use super::{
    KeyReport, OnWrite, Usage, Verdict,
    key::{Given, Inputs},
    outcome::Growth,
    stored::Listing,
};
use crate::{
    admit::{FixedEntries, Giver, Standing, Winners},
    api::{KeyState, KeyStatus, YES},
    count::count,
    entry::{Entry, Tally, differ},
    go,
    ledger::{Owner, Record, Stake},
    object::Value,
    problem::{Reason, State},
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

    /// What entries count when their own text is not known.
    pub fn usage(&self, entries: &[Entry]) -> Usage {
        let format = &self.reader.format;
        // Without the quotes of a tree's keys, which follow whoever gave them first.
        let tree = || format.is_tree().then(|| format.subject(&Vec::from_iter(entries)))?.map(|root| root.extent(0));
        Usage::of(entries.len(), || {
            tree().map_or_else(|| format.join(entries, None).len(), |(nodes, bytes)| nodes + bytes)
        })
    }

    /// None unless the fragment grows, and is not known to be past its quota.
    pub fn growth(&self, index: usize, verdict: &Verdict, winners: &Winners<'_>) -> Option<Growth> {
        let given = &self.given[index];
        let (last, next) = (self.ownership.of(given.fragment.owner), &*winners.visible(&given.contribution.ours));
        let reason = verdict.fault.as_ref().map(|fault| fault.reason);
        if reason == Some(Reason::Quota) || given.judgement.fault.is_some() || !differ(last, next) {
            return None;
        }
        // Another writer may have removed what the ledger lists, and to put that back is no growth.
        let stakes = self.ownership.record.iter().flat_map(|record| &record.stakes);
        let mut listed = Tally::default();
        let marks = stakes.filter(|it| it.owner == given.fragment.owner).flat_map(|it| &it.marks);
        marks.for_each(|mark| _ = listed.add(mark.digest));
        if next.iter().all(|entry| entry.copy < listed.get(self.key.stored.salt.on(entry.digest))) {
            return None;
        }
        // The ledger does not know how long the last text was, so both are measured as they are written.
        let written = |entries: &[Entry]| Usage::of(entries.len(), || self.reader.format.join(entries, None).len());
        let (had, before, after) = (self.usage(last), written(last).figures(), written(next).figures());
        let grows = [0, 1, 2].map(|measure| after[measure] > before[measure]);
        let is_due = matches!(reason, None | Some(Reason::TooLarge));
        grows.contains(&true).then(|| Growth { index, had, wanted: given.usage(), grows, is_due })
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
        Record { keeps_places: has_ours && self.key.keeps_places(), ..record }
    }

    pub fn report(&self, record: &Record, value: &Value, verdicts: &[Verdict], is_degraded: bool) -> KeyReport {
        let Self { key, ownership, .. } = self;
        let objects: HashSet<_> =
            verdicts.iter().filter(|verdict| verdict.state != State::Rejected).map(|verdict| &verdict.object).collect();
        let status = KeyStatus {
            sources: Some(count(objects.len())),
            bytes: Some(count(value.len())),
            state: Some(if is_degraded { KeyState::Degraded } else { KeyState::Merged }),
            ..self.status()
        };
        let unaccounted = ownership.unaccounted;
        let warning = (unaccounted > 0 && key.keeps_foreign()).then(|| {
            format!("its ledger was lost; {unaccounted} entries that no fragment accounts for stay as another writer's")
        });
        let changes = key.stored.live != Some(value);
        // Only the former strategy may know what a comment is.
        let former = key.stored.record().map(|it| &it.format).filter(|it| **it != self.reader.format);
        let mut formats = [&self.reader.format].into_iter().chain(former);
        let lost =
            key.stored.live.filter(|_| changes).and_then(|live| formats.find_map(|it| it.lost_comment(live, value)));
        let warning_reason = if warning.is_some() { "LedgerLost" } else { "CommentLost" };
        let warning = warning.or_else(|| {
            Some(format!("the comment at line {} is lost, because what is around it has to be written anew", lost?))
        });
        let lost_its_record =
            matches!(key.stored.listing, Listing::Lost | Listing::Unlisted) && !key.stored.status_leads();
        let is_repair = ownership.damaged || ownership.record == Some(record) || (ownership.adopted && lost_its_record);
        KeyReport {
            changes,
            undoes: changes && is_repair,
            warning,
            warning_reason,
            ..KeyReport::new(status, OnWrite::IsAdopted)
        }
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
