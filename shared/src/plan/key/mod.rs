//! Takes one key through the stages: prepare, admit, render and verdict. It also decides whether the key is held.

pub mod admission;
mod release;

use std::sync::Arc;

pub use release::release;

use super::{
    KeyReport, Verdict,
    admit::{Decision, Room},
    outcome::{KeyOutcome, NextListing, source_count},
    prepare::{Input, Key, PreparedKey, Unplannable, fixed_entries},
    render::Rendered,
    route::Fragment,
    stored::Ownership,
    verdict::{
        self, changes,
        growth::{self, OverQuota},
        warnings,
    },
};
use crate::{
    api::{Diagnostic, KeyState, KeyStatus, OnInvalid, Reason, State},
    format::Entry,
    select::Feed,
};

/// A key with its latest outcome. The quota, `minSources` and the other keys' sizes can each call for another.
pub struct PlannedKey<'a> {
    pub key: &'a Key<'a>,
    pub over_quota: OverQuota,
    pub outcome: KeyOutcome,
    /// What the next admission starts from, unless it was [dropped](Self::drop_prepared).
    prepared: Option<PreparedKey<'a>>,
    keeps_prepared: bool,
}

impl<'a> PlannedKey<'a> {
    pub fn new(key: &'a Key<'a>, room: Room) -> Self {
        let mut planned = Self {
            key,
            over_quota: OverQuota::new(),
            outcome: KeyOutcome::default(),
            prepared: None,
            keeps_prepared: true,
        };
        planned.admit(room);
        planned
    }

    /// Admits the fragments that are not past the quota and that fit in `room`.
    pub fn admit(&mut self, room: Room) {
        let Key { snapshot, name, stored, .. } = self.key;
        let feeds = || snapshot.feeds.iter().filter(|feed| feed.names(name));
        // After a restore from a backup, the MergeTarget may be there before its MergeSources.
        let awaits_merge_source = stored.record().is_some_and(|record| record.sources().next().is_some())
            && stored.status.is_none_or(|status| status.awaiting_merge_source)
            && feeds().next().is_none();
        let hold = if awaits_merge_source {
            let detail = "the key still has merged entries, but no MergeSource feeds it";
            Some(Diagnostic::new(Reason::NoMergeSource, detail))
        } else {
            feeds().find_map(Feed::uncertainty)
        };
        self.plan(room, hold);
        if let Some(report) = &mut self.outcome.report {
            report.status.awaiting_merge_source = awaits_merge_source;
        }
    }

    /// `hold` is a reason to hold the key that is known beforehand. Its fragments still get their verdicts.
    pub fn plan(&mut self, room: Room, hold: Option<Diagnostic>) {
        match self.prepared.take().map_or_else(|| PreparedKey::new(self.key), Ok) {
            Ok(prepared) => {
                self.outcome = merge(&prepared, &self.over_quota, room, hold);
                if self.keeps_prepared {
                    self.prepared = Some(prepared);
                }
            }
            Err(cause) => self.outcome = unplannable(self.key, cause),
        }
    }

    /// About how much memory [`Self::drop_prepared`] frees.
    pub fn memory(&self) -> usize {
        self.prepared.as_ref().map_or(0, PreparedKey::memory)
    }

    /// From now on, the key is prepared anew for each admission.
    pub fn drop_prepared(&mut self) {
        self.prepared = None;
        self.keeps_prepared = false;
    }

    pub fn size(&self) -> Room {
        self.outcome.size(self.key.name)
    }
}

fn unplannable(key: &Key<'_>, Unplannable { problem, of_fragments }: Unplannable) -> KeyOutcome {
    let mut problems = of_fragments.into_iter();
    let verdicts =
        key.fragments.iter().map(|fragment| fragment.verdict(key.name, State::Held, problems.next().flatten()));
    let contributors = key.fragments.iter().map(|fragment| fragment.source.id.clone()).collect();
    KeyOutcome { contributors, ..KeyOutcome::unplannable(&key.stored, problem, verdicts.collect()) }
}

fn merge(prepared: &PreparedKey<'_>, over_quota: &OverQuota, room: Room, hold: Option<Diagnostic>) -> KeyOutcome {
    let PreparedKey { key, format, ownership, .. } = prepared;
    let needs_whole_key = format.has_one_entry() || (key.is_of_pattern() && !ownership.was_written);
    let mut outcome = if needs_whole_key && ownership.has_foreign_content() && ownership.ours.is_empty() {
        refuse_takeover(prepared)
    } else {
        let fixed = fixed_entries(prepared);
        let admission = admission::run(prepared, &fixed, over_quota, room);
        conclude(&Rendered::new(prepared, &fixed, &admission), over_quota, room, hold)
    };
    let is_held = outcome.is_held();
    for (verdict, input) in outcome.verdicts.iter_mut().zip(&prepared.inputs) {
        if is_held {
            verdict.usage = prepared.usage_of(ownership.of(input.fragment.owner));
        }
        let contributes = match verdict.state {
            State::Rejected => false,
            State::Stale => true,
            _ => !input.entries.iter().all(Entry::says_nothing),
        };
        if contributes {
            outcome.contributors.push(verdict.object.clone());
        }
    }
    outcome
}

/// Decides whether the rendered value is written, or the key is held, or released.
fn conclude(rendered: &Rendered<'_>, over_quota: &OverQuota, room: Room, hold: Option<Diagnostic>) -> KeyOutcome {
    let Rendered { prepared, fixed, admission, decisions, .. } = rendered;
    let PreparedKey { key, format, ownership, .. } = prepared;
    let stored = &key.stored;
    let mut verdicts = verdict::of_fragments(rendered);
    let growths = growth::find(rendered, over_quota, &mut verdicts);
    let warnings = warnings::distribute(rendered, &mut verdicts);
    let mut problems: Vec<_> = fixed.overruled.iter().map(|problem| stored.redact(problem.clone())).collect();

    let waits = key.item.settings.on_invalid() == OnInvalid::Hold
        && key.fragments.iter().zip(decisions).any(|(fragment, decision)| holds_key(fragment, decision, ownership));
    let only_revokes = admission.revokes && !waits;
    let failure = admission.failure.clone().map(|problem| stored.redact(problem));
    let hold = hold.or(if only_revokes { None } else { failure.clone() }).or_else(|| obstacle(prepared, decisions));
    let gives = |(decision, input): (&Decision, &Input<'_>)| {
        !decision.entries.is_empty() || (decision.problem.is_none() && !input.contribution.shadowed.is_empty())
    };
    let is_abandoned = key.is_of_pattern() && !decisions.iter().zip(&prepared.inputs).any(gives);
    let is_put_back = stored.live.is_none() && ((ownership.was_written && !is_abandoned) || !ownership.base.is_empty());
    if hold.is_some() || (waits && !is_put_back) {
        problems.extend(hold);
        let status = KeyStatus { kept: verdict::kept_texts_while_held(rendered), ..verdict::status(prepared) };
        return KeyOutcome { problems, warnings, growths, ..KeyOutcome::held(stored, status, verdicts) };
    }
    problems.extend(failure);

    let changes = changes::of_merge(rendered);
    if is_abandoned {
        return KeyOutcome { verdicts, growths, changes, ..release::to_base(stored, format, ownership, key.item.name) };
    }

    let mut record = rendered.record();
    record.sizes = growth::sizes(prepared, &verdicts);
    record.shrink_to(key.name, room.ledger);
    let is_degraded = !problems.is_empty() || decisions.iter().any(|decision| decision.problem.is_some());
    let state = if is_degraded { KeyState::Degraded } else { KeyState::Merged };
    let mut report = verdict::report(rendered, &record, &verdicts, state);
    if waits || only_revokes {
        // The key is put back without the rejected fragments, or loses what is revoked, and is held from then on.
        report.status.state = Some(KeyState::Held);
        report.status.sources = Some(source_count(&record));
        for (verdict, decision) in verdicts.iter_mut().zip(decisions) {
            verdict.hold();
            verdict.usage = prepared.usage_of(&decision.entries);
        }
    }
    KeyOutcome {
        value: Some(rendered.value.clone()),
        listing: NextListing::Recorded(record),
        report: Some(report),
        verdicts,
        problems,
        warnings,
        contributors: Vec::new(),
        growths,
        changes,
    }
}

/// A reason to hold the key that lies in its live value.
fn obstacle(prepared: &PreparedKey<'_>, decisions: &[Decision]) -> Option<Diagnostic> {
    let PreparedKey { key, ownership, .. } = prepared;
    if key.stored.is_secret && !key.keeps_foreign() && ownership.has_foreign_content() {
        let detail = "this key of the Secret is not empty, and its base cannot be stored; empty it, or use \
                      foreignEntries Keep";
        return Some(Diagnostic::new(Reason::InvalidSettings, detail));
    }
    for (fragment, decision) in key.fragments.iter().zip(decisions) {
        let is_kept = decision.problem.is_some() || fragment.is_frozen();
        if is_kept && let Some(problem) = ownership.unreadable.get(&fragment.owner) {
            let source = &fragment.source.id.name;
            let subject = format!("what {source} has in the target cannot be read under the new settings");
            return Some(key.stored.redact(problem.about(Reason::Unreadable, &subject)));
        }
    }
    None
}

/// Neither a pattern nor `Copy` takes over a key that has another writer's content.
fn refuse_takeover(prepared: &PreparedKey<'_>) -> KeyOutcome {
    let detail = "another writer has content in this key; remove the key from the target, so that cmmc can write it";
    let mut verdicts = Vec::new();
    for input in &prepared.inputs {
        let conflict = input.contribution.ours.first().map(|_| Diagnostic::new(Reason::Conflict, detail));
        let decision = Decision { problem: input.check_result.problem.clone().or(conflict), entries: Arc::default() };
        let verdict = verdict::once_written(prepared, input, &decision);
        // This conflict quotes nothing, so it is not withheld for a Secret.
        verdicts.push(Verdict { problem: decision.problem, ..verdict });
    }
    let is_degraded = verdicts.iter().any(|verdict| verdict.problem.is_some());
    let state = Some(if is_degraded { KeyState::Degraded } else { KeyState::Merged });
    let status = KeyStatus { adopted: Some(false), state, sources: Some(0), ..verdict::status(prepared) };
    let report = if prepared.key.is_of_pattern() { None } else { Some(KeyReport { status, ..KeyReport::default() }) };
    KeyOutcome { listing: NextListing::Unlisted, report, verdicts, ..KeyOutcome::untouched(&prepared.key.stored) }
}

/// Whether the other sources wait for this fragment under `onInvalid: Hold`.
fn holds_key(fragment: &Fragment<'_>, decision: &Decision, ownership: &Ownership<'_>) -> bool {
    match decision.problem.as_ref().map(|problem| problem.reason) {
        None | Some(Reason::Quota) => false,
        // A fragment that a check evicts holds its key. A read that fails must not end that, and remove its entries.
        Some(Reason::Incomplete) => decision.entries.is_empty() && !ownership.of(fragment.owner).is_empty(),
        Some(_) => !fragment.never_holds_key(),
    }
}
