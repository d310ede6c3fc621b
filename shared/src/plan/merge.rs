//! Plans one key from its inputs: who is admitted, the next value, and whether the key is held.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{
    KeyReport, OnWrite, Verdict,
    key::{Given, Inputs, Key},
    outcome::{NextListing, Outcome, source_count},
    release,
    route::Fragment,
    warn::Leftovers,
};
use crate::{
    api::{Diagnostic, KeyState, KeyStatus, OnInvalid, Reason, State, Value},
    format::Entry,
    ledger::{Fingerprint, OwnerEntries, Record},
    plan::admit::{Admission, Constraints, Decision, FixedEntries, Room, Source, admit},
};

impl Key<'_> {
    /// `hold` is a reason to hold the key that is known beforehand.
    pub fn plan(&self, room: Room, hold: Option<Diagnostic>) -> Outcome {
        match self.inputs() {
            Ok(inputs) => {
                let mut outcome = inputs.merge(room, hold);
                if outcome.is_held() {
                    for (verdict, fragment) in outcome.verdicts.iter_mut().zip(&*self.fragments) {
                        verdict.usage = inputs.usage(inputs.ownership.of(fragment.owner));
                    }
                }
                let gives = |(verdict, given): &(&Verdict, &Given<'_>)| match verdict.state {
                    State::Rejected => false,
                    State::Stale => true,
                    _ => !given.entries.iter().all(Entry::says_nothing),
                };
                let contributors = outcome.verdicts.iter().zip(&inputs.given).filter(gives);
                Outcome { contributors: contributors.map(|(verdict, _)| verdict.object.clone()).collect(), ..outcome }
            }
            Err((problem, problems)) => {
                let mut problems = problems.into_iter();
                let verdicts =
                    self.fragments.iter().map(|it| it.verdict(self.name, State::Held, problems.next().flatten()));
                let contributors = self.fragments.iter().map(|fragment| fragment.member.id.clone()).collect();
                Outcome {
                    contributors,
                    ..Outcome::held(&self.stored, None, verdicts.collect(), vec![self.stored.redact(problem)])
                }
            }
        }
    }
}

impl Inputs<'_> {
    fn merge(&self, room: Room, hold: Option<Diagnostic>) -> Outcome {
        let Self { key, reader, ownership, .. } = self;
        let takes_over = reader.format.has_one_entry() || (key.pattern.is_some() && !ownership.adopted);
        if takes_over && ownership.has_foreign_content() && ownership.ours.is_empty() {
            return self.refuse_takeover();
        }

        let fixed = self.fixed();
        let admission = self.admit(&fixed, room);
        let admitted = &admission.decisions;
        let entries = admitted.iter().map(|decision| &*decision.entries);
        let (placed, winners) = (fixed.lay_out(entries.clone()), fixed.winners(entries.clone()));
        let decisions = admitted
            .iter()
            .map(|it| Decision { entries: winners.visible(&it.entries), ..it.clone() })
            .collect::<Vec<_>>();
        let value = match fixed.value(&placed) {
            // A Secret has no `binaryData`, so bytes that are UTF-8 come back from it as text.
            Value::Binary(bytes) if key.stored.is_secret => Value::from_bytes(&bytes),
            value => value,
        };
        let changes = key.stored.live != Some(&value);
        let mut verdicts: Vec<_> =
            self.given.iter().zip(&decisions).map(|(given, it)| self.verdict(given, it, changes)).collect();
        let growths = self.meter(&placed, &value, &winners, &mut verdicts);
        let mut problems: Vec<_> = fixed.overruled.iter().map(|problem| key.stored.redact(problem.clone())).collect();
        let mut leftovers = Leftovers::find(self);
        leftovers.warnings.extend(self.overridden(admitted, &winners));
        for (fragment, decision) in key.fragments.iter().zip(admitted) {
            let fingerprints: Vec<_> =
                winners.slots_over(&decision.entries, key.stored.salt).map(Fingerprint::bare).collect();
            leftovers
                .shadowed
                .extend((!fingerprints.is_empty()).then_some(OwnerEntries { owner: fragment.owner, fingerprints }));
        }
        let mut warnings = self.warn(&fixed, &placed, &value, leftovers.warnings, &mut verdicts);
        warnings.extend(self.warn_of_failing(&admission, &mut verdicts));

        let is_rejected = decisions.iter().any(|decision| decision.problem.is_some());
        let stops = |(it, decision): (&Fragment<'_>, &Decision)| {
            decision.problem.as_ref().is_some_and(|problem| problem.reason != Reason::Quota) && !it.never_holds_key()
        };
        let waits = key.settings.on_invalid() == OnInvalid::Hold && key.fragments.iter().zip(&decisions).any(stops);
        let is_gone = ownership.adopted && key.stored.live.is_none();
        let failure = admission.failure.clone().map(|problem| key.stored.redact(problem));
        let only_revokes = admission.revokes && !waits;
        let hold = hold.or(if only_revokes { None } else { failure.clone() }).or_else(|| self.obstacle(&decisions));
        if hold.is_some() || (waits && !is_gone) {
            problems.extend(hold);
            let status = KeyStatus { kept: self.kept_texts(&decisions), ..self.status() };
            return Outcome { warnings, growths, ..Outcome::held(&key.stored, Some(status), verdicts, problems) };
        }
        problems.extend(failure);
        let gives = |(it, given): (&Decision, &Given<'_>)| {
            !it.entries.is_empty() || (it.problem.is_none() && !given.contribution.shadowed.is_empty())
        };
        if key.pattern.is_some() && !decisions.iter().zip(&self.given).any(gives) {
            let changes = self.source_changes(&decisions);
            let released = release::to_base(&key.stored, &reader.format, ownership, true);
            return Outcome { verdicts, growths, changes, ..released };
        }

        let order = fixed.order(entries, &value);
        let mut record = Record { shadowed: leftovers.shadowed, order, ..self.record(&fixed, &decisions, &winners) };
        self.complete(&mut record, &placed, &verdicts);
        record.shrink_to(key.name, room.ledger);
        let mut report = self.report(&record, &value, &verdicts, is_rejected || !problems.is_empty());
        report.status.kept = self.kept_texts(&decisions);
        report.next_expiry = key.next_expiry(&reader.format, placed.iter().map(|(entry, _)| *entry));
        if waits || only_revokes {
            // The key is put back without the rejected fragments, or loses what is revoked, and is held from then on.
            report.status.state = Some(KeyState::Held);
            report.status.sources = Some(source_count(&record));
            for (verdict, decision) in verdicts.iter_mut().zip(&decisions) {
                verdict.hold();
                verdict.usage = self.usage(&decision.entries);
            }
        }
        let listing = NextListing::Recorded(record);
        Outcome {
            value: Some(value),
            listing,
            report: Some(report),
            verdicts,
            problems,
            warnings,
            contributors: Vec::new(),
            changes: self.source_changes(&decisions),
            growths,
        }
    }

    fn admit<'a>(&'a self, fixed: &FixedEntries<'_>, room: Room) -> Admission {
        let Self { key, reader, ownership, .. } = self;
        let may_keep = |index: usize, entries: &[Entry]| reader.may_keep(entries, &key.fragments[index].source());
        let presumed = self.presumed_stakes();
        let owners = ownership.record.iter().flat_map(|record| &record.owners).chain(&presumed);
        let fingerprints: HashMap<_, _> = owners.map(|owned| (owned.owner, owned.fingerprints.as_slice())).collect();
        let mut unwritten = HashMap::<_, Vec<_>>::default();
        for owned in ownership.record.iter().flat_map(|record| &record.shadowed) {
            unwritten
                .entry(owned.owner)
                .or_default()
                .extend(owned.fingerprints.iter().map(|fingerprint| fingerprint.digest));
        }
        let source = |(index, given): (usize, &'a Given<'_>)| {
            let (fragment, last) = (given.fragment, self.last(given));
            Source {
                name: &fragment.member.id.name,
                given: match given.check_result.problem.as_ref().or(key.over_quota.get(&index)) {
                    Some(problem) => self.after_revocation(given, &last).ok_or_else(|| problem.clone()),
                    None => self.excess_alone(given).map_or_else(|| Ok(given.contribution.ours.clone()), Err),
                },
                last,
                fingerprints: fingerprints.get(&fragment.owner).copied().unwrap_or_default(),
                overridden: unwritten.remove(&fragment.owner).unwrap_or_default(),
                keeps: self.keeps(given),
                is_restored: fragment.is_frozen() || fragment.source().is_rewritten,
            }
        };
        let sources: Vec<_> = self.given.iter().enumerate().map(source).collect();
        let room = room
            .minus(Room { value: 0, ledger: self.record(fixed, &[], &fixed.winners([].into_iter())).cost(key.name) });
        let (checks, reserved, salt) = (reader.whole_checks.as_ref(), key.stored.reserved, key.stored.salt);
        let mut admission = admit(&Constraints { fixed, checks, room, reserved, salt, may_keep: &may_keep }, &sources);
        // A fragment that only revokes has had its way, and is rejected all the same.
        for (decision, given) in admission.decisions.iter_mut().zip(&self.given) {
            decision.problem = given.check_result.problem.clone().or(decision.problem.take());
        }
        admission
    }

    /// If a key is lost with all record of it, the status still says who had lost a conflict. The others had their entries.
    fn presumed_stakes(&self) -> Vec<OwnerEntries> {
        let Self { key, ownership, .. } = self;
        if key.stored.live.is_some() || ownership.record.is_some() {
            return Vec::new();
        }
        let conflicts = key.stored.problems.iter().filter(|it| it.reason == Reason::Conflict && it.key == key.name);
        let losers: HashSet<_> = conflicts.filter_map(|problem| problem.source.as_deref()).collect();
        let has_won =
            |given: &&Given<'_>| !losers.is_empty() && !losers.contains(&*given.fragment.member.id.name.to_string());
        // Only their slots, since the entries in those may be new, and must pass the checks.
        let owned = |given: &Given<'_>| {
            let slots = given.entries.iter().filter(|entry| entry.slot != entry.digest);
            let fingerprints = slots.map(|entry| Fingerprint::bare(key.stored.salt.on(entry.slot))).collect();
            OwnerEntries { owner: given.fragment.owner, fingerprints }
        };
        self.given.iter().filter(has_won).map(owned).collect()
    }

    /// A reason to hold the key that lies in what it has now.
    fn obstacle(&self, decisions: &[Decision]) -> Option<Diagnostic> {
        let Self { key, ownership, .. } = self;
        if key.stored.is_secret && !key.keeps_foreign() && ownership.has_foreign_content() {
            let detail = "this key of the Secret is not empty, and its base cannot be stored; empty it, or use foreignEntries Keep";
            return Some(Diagnostic::new(Reason::InvalidSettings, detail));
        }
        let mut rejected =
            key.fragments.iter().zip(decisions).filter(|(it, decision)| decision.problem.is_some() || it.is_frozen());
        rejected.find_map(|(fragment, _)| {
            let subject =
                format!("what {} has in the target cannot be read under the new settings", fragment.member.id.name);
            Some(key.stored.redact(ownership.unreadable.get(&fragment.owner)?.about(Reason::Unreadable, &subject)))
        })
    }

    /// Neither a pattern nor `Copy` takes over a key that has another writer's content.
    fn refuse_takeover(&self) -> Outcome {
        let key = self.key;
        let verdict = |given: &Given<'_>| {
            let conflict = Diagnostic::new(
                Reason::Conflict,
                "the key has another writer's content; remove it from the target to hand it over",
            );
            let problem =
                given.check_result.problem.clone().or_else(|| given.contribution.ours.first().map(|_| conflict));
            // This conflict quotes nothing, so it is told for a Secret too.
            Verdict {
                problem: problem.clone(),
                ..self.verdict(given, &Decision { problem, entries: Arc::default() }, false)
            }
        };
        let verdicts: Vec<_> = self.given.iter().map(verdict).collect();
        let state = if verdicts.iter().any(|verdict| verdict.problem.is_some()) {
            KeyState::Degraded
        } else {
            KeyState::Merged
        };
        let status = KeyStatus { adopted: Some(false), state: Some(state), sources: Some(0), ..self.status() };
        let report = key.pattern.is_none().then(|| KeyReport::new(status, OnWrite::Stays));
        Outcome { listing: NextListing::Unlisted, report, verdicts, ..Outcome::untouched(&key.stored) }
    }
}
