//! What planning one key gives.

use std::collections::BTreeSet;

use super::{KeyReport, OnWrite, SourceChange, Usage, Verdict, stored::StoredKey};
use crate::{
    api::{Diagnostic, KeyState, KeyStatus, ObjectRef, State, Value, count},
    ledger::{Owner, OwnerEntries, Record, go},
    plan::admit::Room,
};

#[derive(Default)]
pub struct Outcome {
    /// None if the key should not exist.
    pub value: Option<Value>,
    pub listing: NextListing,
    /// None if the key is not ours to report on.
    pub report: Option<KeyReport>,
    pub verdicts: Vec<Verdict>,
    /// Problems that are no fragment's.
    pub problems: Vec<Diagnostic>,
    /// Warnings that are no fragment's.
    pub warnings: Vec<Diagnostic>,
    /// The objects that count towards `minSources`.
    pub contributors: Vec<ObjectRef>,
    /// The fragments that a quota could reject.
    pub growths: Vec<Growth>,
    pub changes: Vec<SourceChange>,
}

/// A fragment that would have more in the target than it has.
#[derive(Clone)]
pub struct Growth {
    /// That of the fragment, and of its verdict.
    pub index: usize,
    pub had: Usage,
    pub wanted: Usage,
    /// Whether it grows in bytes, in entries, and from nothing.
    pub grows: [bool; 3],
    /// Whether it is accepted, or only lacks room. Any other takes none of the quota.
    pub is_due: bool,
}

/// What the ledger should say about a key.
#[derive(Clone, Default)]
pub enum NextListing {
    Recorded(Record),
    Uncut,
    #[default]
    Unlisted,
}

impl Outcome {
    /// Leaves the key and its record as they are, and says nothing.
    pub fn untouched(stored: &StoredKey<'_>) -> Self {
        let listing = match stored.current_record() {
            Some(record) => NextListing::Recorded(record.clone()),
            None if stored.may_be_ours() => NextListing::Uncut,
            None => NextListing::Unlisted,
        };
        Self { value: stored.live.cloned(), listing, ..Self::default() }
    }

    /// Leaves the key as it is, and reports that it is held. `status` is what planning found out, if it got so far.
    pub fn held(
        stored: &StoredKey<'_>,
        status: Option<KeyStatus>,
        mut verdicts: Vec<Verdict>,
        problems: Vec<Diagnostic>,
    ) -> Self {
        let status = status.or_else(|| stored.written_status().map(go::own_form)).unwrap_or_else(|| KeyStatus {
            // Where `state` is pruned, a missing `init` stands for an empty base.
            init: stored
                .live
                .filter(|_| !stored.may_be_ours() && !stored.is_secret)
                .and_then(Value::text)
                .map(str::to_owned),
            adopted: (!stored.may_be_ours()).then_some(false),
            ..KeyStatus::default()
        });
        let listing = if status.is_adopted() { Self::untouched(stored).listing } else { NextListing::Unlisted };
        let status = KeyStatus {
            state: Some(KeyState::Held),
            bytes: Some(count(stored.live.map_or(0, Value::len))),
            sources: stored.record().map(source_count),
            ..status
        };
        verdicts.iter_mut().for_each(Verdict::hold);
        Self {
            value: stored.live.cloned(),
            listing,
            report: Some(KeyReport::new(status, OnWrite::Stays)),
            verdicts,
            problems,
            ..Self::default()
        }
    }

    pub fn is_held(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.status.state == Some(KeyState::Held) && !report.changes)
    }

    /// Whether the key has a place in the status or the ledger once this is written.
    pub fn is_managed(&self) -> bool {
        !matches!(self.listing, NextListing::Unlisted)
            || self.report.as_ref().is_some_and(|report| report.on_write != OnWrite::IsReleased)
    }

    pub fn size(&self, key: &str) -> Room {
        let ledger = match &self.listing {
            NextListing::Recorded(record) => record.cost(key),
            NextListing::Uncut => 2 * key.len() + 8,
            NextListing::Unlisted => 0,
        };
        Room { value: self.value.as_ref().map_or(0, Value::len), ledger }
    }
}

impl KeyReport {
    pub(super) fn new(status: KeyStatus, on_write: OnWrite) -> Self {
        Self { status, changes: false, undoes: false, warning: None, warning_reason: "", next_expiry: None, on_write }
    }
}

impl Verdict {
    pub(super) fn hold(&mut self) {
        self.state = if self.problem.is_some() { State::Rejected } else { State::Held };
        (self.remark, self.shadowed) = (self.remark.take().filter(|_| self.is_pinned), 0);
    }

    /// Its state once it is accepted and written.
    pub(super) fn written_state(&self) -> State {
        match (self.is_pinned, self.shadowed) {
            (true, _) => State::Pinned,
            (false, 0) => State::Merged,
            (false, _) => State::Shadowed,
        }
    }
}

/// How many objects have entries in a key.
pub fn source_count(record: &Record) -> u32 {
    let object =
        |owned: &OwnerEntries| if let Owner::Source { object, .. } = owned.owner { Some(object) } else { None };
    count(record.owners.iter().filter_map(object).collect::<BTreeSet<_>>().len())
}
