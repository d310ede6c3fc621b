//! Releases a key: our entries go, and the base stays.

use crate::{
    api::{DeletionPolicy, ForeignEntries, KeySettings, KeyState, KeyStatus, MergeTarget},
    format::{Format, comments},
    ledger::{Owner, go},
    plan::{
        KeyReport,
        outcome::{KeyOutcome, NextListing},
        output::OnWrite,
        route::Fragment,
        stored::{Listing, OwnerSearch, Ownership, StoredKey},
        verdict::changes,
    },
};

/// The key's settings and `fragments`, if it still has any, only serve to find our entries when there is no record.
pub fn release(stored: &StoredKey<'_>, merge_target: &MergeTarget, fragments: &[Fragment<'_>]) -> KeyOutcome {
    let untouched = || KeyOutcome { report: report(stored), ..KeyOutcome::untouched(stored) };
    if merge_target.spec.deletion_policy == DeletionPolicy::Retain || !stored.may_be_ours() {
        return untouched();
    }
    let strategy = stored.status.map(|status| status.strategy).unwrap_or_default();
    let fallback = KeySettings { strategy, ..KeySettings::default() };
    let (item, settings) = merge_target.settings(stored.name).unwrap_or((stored.name, &fallback));
    let (format, keeps_foreign) = match stored.record() {
        Some(record) => (record.format.clone(), record.keeps_foreign),
        None => (Format::of(settings), settings.foreign_entries() == ForeignEntries::Keep),
    };
    let read = |text: &str| format.read(&text.into()).unwrap_or_default().entries;
    let mut entries = vec![(Owner::Init, read(&settings.init)), (Owner::Footer, read(&settings.footer))];
    for fragment in fragments {
        if let Ok(Ok(split)) = fragment.content.clear().map(|value| format.read_fragment(value)) {
            entries.push((fragment.owner, split.entries));
        }
    }
    let given: Vec<_> = entries.iter().map(|(owner, entries)| (*owner, entries.as_slice())).collect();
    let search = OwnerSearch { stored, format: &format, keeps_foreign, given: &given };
    match search.run() {
        // The release was written, and only the status has not seen it. What is there now is not ours to undo.
        Ok(ownership) if matches!(stored.listing, Listing::Unlisted) && ownership.ours.is_empty() => {
            KeyOutcome { listing: NextListing::Unlisted, ..untouched() }
        }
        Ok(ownership) => {
            let changes = changes::of_release(stored, &format, &ownership);
            KeyOutcome { changes, ..to_base(stored, &format, &ownership, item) }
        }
        Err(problem) => KeyOutcome::unplannable(stored, problem, Vec::new()),
    }
}

/// The key with only its base. If that is empty, a key that we created goes, and so does one whose `item` of
/// `spec.data` is a pattern.
pub fn to_base(stored: &StoredKey<'_>, format: &Format, ownership: &Ownership<'_>, item: &str) -> KeyOutcome {
    let value = match stored.live {
        _ if !ownership.was_written => stored.live.cloned(),
        // An empty list that stayed would make the key another writer's, which a pattern never takes over.
        _ if (ownership.created || item != stored.name) && ownership.base_only_frames_ours() => None,
        None if ownership.base.is_empty() => None,
        Some(live) if ownership.live_is_only_base() => Some(live.clone()),
        live => {
            let text = ownership.base_text(stored, format);
            let follows_layout = ownership.record.is_some_and(|record| record.keeps_foreign);
            Some(match (live, &ownership.live) {
                (Some(live), Some(split)) if follows_layout => {
                    let base = Vec::from_iter(&ownership.base);
                    let has_adopted = ownership.record.is_some_and(|record| record.has_adopted);
                    let tidied = comments::without_those_of_leaving(format, live, &base).filter(|_| has_adopted);
                    format.restore(tidied.as_ref().unwrap_or(live), split, &base, &text)
                }
                _ => text,
            })
        }
    };
    let changes = value.as_ref() != stored.live;
    let report = report(stored).map(|report| KeyReport { changes, undoes: changes && ownership.is_edited, ..report });
    KeyOutcome { value, report, ..KeyOutcome::default() }
}

/// The status keeps the key, and so its base, until the release is written.
fn report(stored: &StoredKey<'_>) -> Option<KeyReport> {
    // Whatever held the key before, nothing holds it now.
    let status = KeyStatus { state: Some(KeyState::Merged), ..go::own_form(stored.written_status()?) };
    Some(KeyReport { status, on_write: OnWrite::IsReleased, ..KeyReport::default() })
}
