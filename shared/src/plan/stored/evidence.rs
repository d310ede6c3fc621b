//! The two decisions behind ownership: what says which entries are ours, and where the base is taken from.

use super::{Listing, Reported, StoredKey};
use crate::{
    api::KeyState,
    format::Format,
    ledger::{Record, Recovered},
};

/// What says which entries of a key are ours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence<'a> {
    /// The ledger lists them. This is the usual case.
    Ledger(&'a Record),
    /// The ledger lists them, but the Go controller has run since. The record counts if the value still has every entry
    /// of ours that it lists. Otherwise this is [`Self::Written`].
    LedgerBeforeGo(&'a Record),
    /// A controller has written the key, and nothing lists its entries. Those that a fragment gives now are ours.
    Written,
    /// The same if the value has at least one entry that a fragment gives. Otherwise this is [`Self::Untouched`].
    PerhapsWritten,
    /// The same if the value is exactly the saved base and fragments. Otherwise this is [`Self::Untouched`].
    PerhapsWrittenUnreported,
    /// The key was held before its first write, and has been deleted. The status has its base.
    DeletedWhileHeld(&'a str),
    /// We have never written the key, so all of it is the base.
    Untouched,
}

impl<'a> Evidence<'a> {
    pub fn of(stored: &StoredKey<'a>, format: &Format) -> Self {
        let is_held = stored.status.is_some_and(|status| status.state == Some(KeyState::Held));
        let has_unsaved_base = stored.status.is_some_and(|status| status.has_unsaved_base);
        match (stored.listing, stored.reported) {
            (Listing::Recorded(record), Reported::WrittenByGo) => Self::LedgerBeforeGo(record),
            (Listing::Recorded(record), _) => Self::Ledger(record),
            // The Go controller's status does not say which object it is about, so it may be a former target's.
            (Listing::Unlisted, Reported::WrittenByGo) if stored.live.is_some() => Self::PerhapsWritten,
            (Listing::EntriesUnknown, _) | (_, Reported::Written | Reported::WrittenByGo) => Self::Written,
            (Listing::Lost, Reported::Nothing) => Self::PerhapsWritten,
            (_, Reported::NotYetWritten) if is_held && stored.live.is_none() => {
                Self::DeletedWhileHeld(stored.saved_base.unwrap_or_default())
            }
            // Concat does not merge equal parts, so a first write that was taken for the base would be there twice. But
            // without a copy of the base, as for a Secret, a base that has the teams' texts would pass for such a write.
            (_, Reported::NotYetWritten) if !format.is_splittable() && !has_unsaved_base => {
                Self::PerhapsWrittenUnreported
            }
            (_, Reported::NotYetWritten) | (Listing::Unlisted, Reported::Nothing) => Self::Untouched,
        }
    }
}

/// Where a base is taken from that must not follow the live value, as under `foreignEntries: Overwrite`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FixedBase<'a> {
    /// The copy in the status.
    Saved(&'a str),
    /// What the live value still has of the base that the ledger lists.
    Recorded,
    /// All of the live value that is not ours, for lack of anything better.
    Foreign,
    /// Nothing separates the base from parts of ours, so the key is held.
    Unknown,
}

impl<'a> FixedBase<'a> {
    pub fn of(stored: &StoredKey<'a>, record: &Record, found: &Recovered) -> Self {
        match stored.saved_base {
            Some(text) if stored.is_reported_written() || found.base_is_damaged => Self::Saved(text),
            _ if record.format.is_splittable() => Self::Recorded,
            // A Concat base is found whole or not at all.
            _ if found.base_is_damaged && found.ours_are_damaged && !found.foreign.is_empty() => Self::Unknown,
            // What was written while nobody managed the target is no edit to undo.
            _ if found.base_is_damaged || stored.is_unmanaged => Self::Foreign,
            _ => Self::Recorded,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Listing::*, *};
    use crate::{
        api::{KeySettings, KeyStatus, Strategy, Value},
        format::concat,
    };

    fn record(strategy: Strategy) -> Record {
        Record::new(Format::of(&KeySettings { strategy, ..KeySettings::default() }), Vec::new())
    }

    #[test]
    fn the_annotations_and_the_status_decide_the_evidence() {
        use Evidence::{Ledger, LedgerBeforeGo, PerhapsWritten, Untouched, Written};
        let record = &record(Strategy::Lines);
        let columns = [Reported::Nothing, Reported::NotYetWritten, Reported::Written, Reported::WrittenByGo];
        let rows = [
            (Recorded(record), [Ledger(record), Ledger(record), Ledger(record), LedgerBeforeGo(record)]),
            (EntriesUnknown, [Written, Written, Written, Written]),
            (Lost, [PerhapsWritten, Untouched, Written, Written]),
            (Unlisted, [Untouched, Untouched, Written, PerhapsWritten]),
        ];
        let live = Value::from("a\n");
        for (listing, row) in rows {
            for (reported, expected) in columns.into_iter().zip(row) {
                let stored = StoredKey { live: Some(&live), listing, reported, ..StoredKey::default() };
                assert_eq!(Evidence::of(&stored, &record.format), expected, "{listing:?}, {reported:?}");
                assert_eq!(stored.may_be_ours(), expected != Untouched, "{listing:?}, {reported:?}");
            }
        }
    }

    #[test]
    fn the_go_controllers_status_is_believed_for_a_deleted_key() {
        let stored = StoredKey { reported: Reported::WrittenByGo, ..StoredKey::default() };
        assert_eq!(Evidence::of(&stored, &record(Strategy::Lines).format), Evidence::Written);
    }

    #[test]
    fn concat_looks_for_a_first_write_that_the_status_has_not_seen() {
        for listing in [Lost, Unlisted] {
            let stored = StoredKey { listing, reported: Reported::NotYetWritten, ..StoredKey::default() };
            assert_eq!(Evidence::of(&stored, &record(Strategy::Concat).format), Evidence::PerhapsWrittenUnreported);
        }
    }

    #[test]
    fn a_status_from_before_the_first_write_restores_a_held_key_and_guesses_at_no_secret() {
        let format = record(Strategy::Concat).format;
        let status = KeyStatus { state: Some(KeyState::Held), has_unsaved_base: true, ..KeyStatus::default() };
        let deleted = StoredKey { reported: Reported::NotYetWritten, status: Some(&status), ..StoredKey::default() };
        let saved = StoredKey { saved_base: Some("base"), ..deleted };
        assert_eq!(Evidence::of(&saved, &format), Evidence::DeletedWhileHeld("base"));
        let live = Value::from("a\n");
        assert_eq!(Evidence::of(&StoredKey { live: Some(&live), ..deleted }, &format), Evidence::Untouched);
    }

    #[test]
    fn a_fixed_base_comes_from_the_status_and_else_from_the_ledger() {
        let no_status = StoredKey::default();
        let written = StoredKey { reported: Reported::Written, saved_base: Some("base"), ..no_status };
        let not_yet_written = StoredKey { reported: Reported::NotYetWritten, ..written };
        let unmanaged = StoredKey { is_unmanaged: true, ..no_status };
        let intact = Recovered::default;
        let base_edited =
            || Recovered { base_is_damaged: true, foreign: vec![concat::part("edit".into(), 1)], ..intact() };
        let rewritten = || Recovered { ours_are_damaged: true, ..base_edited() };
        let emptied = Recovered { foreign: Vec::new(), ..rewritten() };
        let rows = [
            (Strategy::Lines, written, intact(), FixedBase::Saved("base")),
            (Strategy::Lines, not_yet_written, intact(), FixedBase::Recorded),
            (Strategy::Lines, not_yet_written, base_edited(), FixedBase::Saved("base")),
            (Strategy::Lines, no_status, rewritten(), FixedBase::Recorded),
            (Strategy::Lines, unmanaged, intact(), FixedBase::Recorded),
            (Strategy::Concat, written, rewritten(), FixedBase::Saved("base")),
            (Strategy::Concat, no_status, intact(), FixedBase::Recorded),
            (Strategy::Concat, unmanaged, intact(), FixedBase::Foreign),
            (Strategy::Concat, no_status, base_edited(), FixedBase::Foreign),
            (Strategy::Concat, no_status, emptied, FixedBase::Foreign),
            (Strategy::Concat, no_status, rewritten(), FixedBase::Unknown),
        ];
        for (row, (strategy, stored, found, expected)) in rows.into_iter().enumerate() {
            assert_eq!(FixedBase::of(&stored, &record(strategy), &found), expected, "row {row}");
        }
    }
}
