//! The result of planning one key.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    KeyReport, SourceChange, Usage, Verdict,
    admit::Room,
    output::{OnWrite, usage::Measure},
    stored::StoredKey,
};
use crate::{
    api::{Diagnostic, KeyState, KeyStatus, ObjectRef, Value, count},
    ledger::{self, Record, go},
};

/// By key.
pub type Outcomes = BTreeMap<String, KeyOutcome>;

#[derive(Default)]
pub struct KeyOutcome {
    /// None if the key should not exist.
    pub value: Option<Value>,
    pub listing: NextListing,
    /// None if the key is not ours to report on.
    pub report: Option<KeyReport>,
    pub verdicts: Vec<Verdict>,
    /// The problems and warnings that belong to no fragment.
    pub problems: Vec<Diagnostic>,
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
    /// The index of the fragment, and of its verdict.
    pub index: usize,
    pub had: Usage,
    pub wanted: Usage,
    pub grows: Vec<Measure>,
    /// Whether it is accepted, or only lacks room. Any other takes none of the quota.
    pub takes_quota: bool,
}

/// What the ledger should say about a key. The cases are those of [`Listing`](super::stored::Listing).
#[derive(Default)]
pub enum NextListing {
    Recorded(Record),
    EntriesUnknown,
    #[default]
    Unlisted,
}

impl KeyOutcome {
    /// Leaves the key and its record as they are, and reports nothing.
    pub fn untouched(stored: &StoredKey<'_>) -> Self {
        let listing = match stored.current_record() {
            Some(record) => NextListing::Recorded(record.clone()),
            None if stored.may_be_ours() => NextListing::EntriesUnknown,
            None => NextListing::Unlisted,
        };
        Self { value: stored.live.cloned(), listing, ..Self::default() }
    }

    /// Leaves the key as it is, and reports that it is held.
    pub fn held(stored: &StoredKey<'_>, status: KeyStatus, mut verdicts: Vec<Verdict>) -> Self {
        for verdict in &mut verdicts {
            verdict.hold();
        }
        let mut outcome = Self::untouched(stored);
        if !status.is_written() {
            outcome.listing = NextListing::Unlisted;
        }
        let status = KeyStatus {
            state: Some(KeyState::Held),
            bytes: Some(count(stored.live.map_or(0, Value::len))),
            sources: stored.record().map(source_count),
            ..status
        };
        Self { report: Some(KeyReport { status, ..KeyReport::default() }), verdicts, ..outcome }
    }

    /// Holds a key in which it is not known what is ours, or whose settings cannot be used.
    pub fn unplannable(stored: &StoredKey<'_>, problem: Diagnostic, verdicts: Vec<Verdict>) -> Self {
        let status = match stored.written_status() {
            Some(status) => go::own_form(status),
            None if stored.may_be_ours() => KeyStatus::default(),
            None => {
                // The Go controller's CRDs prune `state`, and a missing `init` would then stand for an empty base.
                let base = match stored.live {
                    _ if stored.is_secret => None,
                    Some(live) => live.text(),
                    None => stored.saved_base,
                };
                KeyStatus { init: base.map(str::to_owned), adopted: Some(false), ..KeyStatus::default() }
            }
        };
        Self { problems: vec![stored.redact(problem)], ..Self::held(stored, status, verdicts) }
    }

    pub fn record(&self) -> Option<&Record> {
        if let NextListing::Recorded(record) = &self.listing { Some(record) } else { None }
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
        let ledger = if let NextListing::Unlisted = self.listing { 0 } else { ledger::key_cost(key, self.record()) };
        Room { value: self.value.as_ref().map_or(0, Value::len), ledger }
    }
}

/// How many objects have entries in a key.
pub fn source_count(record: &Record) -> u32 {
    count(record.owners.iter().filter_map(|owned| owned.owner.object()).collect::<BTreeSet<_>>().len())
}
