//! Gives a key up: our entries go, and the base stays.

use super::{
    KeyReport, OnWrite, changes,
    outcome::{NextListing, Outcome},
    ownership::Ownership,
    route::Fragment,
    stored::{Listing, StoredKey},
};
use crate::{
    api::{DeletionPolicy, ForeignEntries, KeySettings, KeyState, KeyStatus, Value},
    format::Format,
    ledger::{Owner, go},
};

/// `settings` are its item of `spec.data`. Those and `fragments`, if the key still has any, only serve to tell our entries when there is no record.
pub fn release(
    key: &str,
    stored: &StoredKey<'_>,
    policy: DeletionPolicy,
    settings: Option<(&str, &KeySettings)>,
    fragments: &[Fragment<'_>],
) -> Outcome {
    let left = |outcome| Outcome { report: released(stored), ..outcome };
    if policy == DeletionPolicy::Retain || !stored.may_be_ours() {
        return left(Outcome::untouched(stored));
    }
    let fallback = KeySettings {
        strategy: stored.status.map(|status| status.strategy).unwrap_or_default(),
        ..KeySettings::default()
    };
    let (item, settings) = settings.unwrap_or((key, &fallback));
    let is_of_pattern = item != key;
    let (format, keeps_foreign) = match stored.record() {
        Some(record) => (record.format.clone(), record.keeps_foreign),
        None => (Format::of(settings), settings.foreign_entries() == ForeignEntries::Keep),
    };
    let own = [(Owner::Init, &settings.init), (Owner::Footer, &settings.footer)];
    let own = own.map(|(owner, text)| (owner, format.read(&text.as_str().into())));
    let given =
        fragments.iter().filter_map(|each| Some((each.owner, format.read_fragment(each.content.clear().ok()?))));
    let read: Vec<_> = own.into_iter().chain(given).filter_map(|(owner, it)| Some((owner, it.ok()?.entries))).collect();
    let parts: Vec<_> = read.iter().map(|(owner, entries)| (*owner, entries.as_slice())).collect();
    match stored.ownership(&format, keeps_foreign, &parts) {
        // The release was written, and only the status has not heard of it. What is there now is not ours to undo.
        Ok(ownership) if matches!(stored.listing, Listing::Unlisted) && ownership.ours.is_empty() => {
            left(Outcome { listing: NextListing::Unlisted, ..Outcome::untouched(stored) })
        }
        Ok(ownership) => {
            let changes = changes::of_release(key, stored, &format, &ownership);
            Outcome { changes, ..to_base(stored, &format, &ownership, is_of_pattern) }
        }
        Err(problem) => Outcome::held(stored, None, Vec::new(), vec![stored.redact(problem)]),
    }
}

/// The key with only its base. If that is empty, a key that we created goes, and so does a pattern's.
pub fn to_base(stored: &StoredKey<'_>, format: &Format, ownership: &Ownership<'_>, is_of_pattern: bool) -> Outcome {
    let is_base = |live: &&Value| format.is_text_of(live, &ownership.base);
    let restored = || {
        let text = stored.base_text(format, ownership);
        match stored.live.zip(ownership.live.as_ref()).filter(|_| ownership.record.is_some_and(|it| it.keeps_foreign)) {
            Some((live, split)) => format.restore(live, split, &Vec::from_iter(&ownership.base), &text),
            None => text,
        }
    };
    let value = match stored.live {
        _ if !ownership.adopted => stored.live.cloned(),
        _ if (ownership.created || is_of_pattern) && !ownership.has_foreign_content() => None,
        None if ownership.base.is_empty() => None,
        live => Some(live.filter(is_base).cloned().unwrap_or_else(restored)),
    };
    let changes = value.as_ref() != stored.live;
    let report =
        released(stored).map(|report| KeyReport { changes, undoes: changes && ownership.is_edited(), ..report });
    Outcome { value, report, ..Outcome::default() }
}

/// The status keeps the key, and so its base, until the release is written.
fn released(stored: &StoredKey<'_>) -> Option<KeyReport> {
    // Whatever held the key before, nothing holds it now.
    let status = KeyStatus { state: Some(KeyState::Merged), ..go::own_form(stored.written_status()?) };
    Some(KeyReport::new(status, OnWrite::IsReleased))
}
