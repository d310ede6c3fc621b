//! Gives a key up: our entries go, and the base stays.

use super::{
    KeyReport, OnWrite,
    origin::{Listing, Origin, Past},
    outcome::{NextListing, Outcome, stored_status},
    route::Fragment,
};
use crate::{
    api::{DeletionPolicy, ForeignEntries, KeySettings, KeyState, KeyStatus},
    ledger::Owner,
    strategy::{Cut, Position, says},
};

/// `settings` and `fragments`, if the key still has any, only serve to tell our entries when there is no record.
pub fn release(
    past: &Past<'_>,
    policy: DeletionPolicy,
    settings: Option<&KeySettings>,
    fragments: &[Fragment<'_>],
) -> Outcome {
    let left = |outcome| Outcome { report: released(past), ..outcome };
    if policy == DeletionPolicy::Retain || !past.may_be_ours() {
        return left(Outcome::untouched(past));
    }
    let stored = KeySettings {
        strategy: past.status.map(|status| status.strategy).unwrap_or_default(),
        ..KeySettings::default()
    };
    let settings = settings.unwrap_or(&stored);
    let (cut, keeps_foreign) = match past.record() {
        Some(record) => (record.cut.clone(), record.keeps_foreign),
        None => (Cut::of(settings), settings.foreign_entries() == ForeignEntries::Keep),
    };
    let own = [(Owner::Init, &settings.init), (Owner::Footer, &settings.footer)];
    let own = own.map(|(owner, text)| (owner, cut.read(&text.as_str().into())));
    let given = fragments.iter().filter_map(|each| Some((each.owner, cut.read_fragment(each.value.as_ref().ok()?))));
    let read: Vec<_> = own.into_iter().chain(given).filter_map(|(owner, it)| Some((owner, it.ok()?.entries))).collect();
    match past.origin(
        &cut,
        keeps_foreign,
        &read.iter().map(|(owner, entries)| (*owner, entries.as_slice())).collect::<Vec<_>>(),
    ) {
        // The release was written, and only the status has not heard of it. What is there now is not ours to undo.
        Ok(origin) if matches!(past.listing, Listing::Unlisted) && origin.ours.is_empty() => {
            left(Outcome { listing: NextListing::Unlisted, ..Outcome::untouched(past) })
        }
        Ok(origin) => to_base(past, &cut, &origin),
        Err(fault) => Outcome::held(past, None, Vec::new(), vec![past.told(fault)]),
    }
}

/// The key with only its base, or no key if we created it and nothing foreign is in it.
pub fn to_base(past: &Past<'_>, cut: &Cut, origin: &Origin<'_>) -> Outcome {
    let is_base = |live: &&crate::object::Value| {
        let wanted = origin.base.iter().map(|entry| (entry, Position::AmongBase));
        cut.split(live).is_ok_and(|split| says(&split.entries, wanted))
    };
    let value = match past.live {
        _ if !origin.adopted => past.live.cloned(),
        _ if origin.created && !origin.has_foreign_content() => None,
        None if origin.base.is_empty() => None,
        live => Some(live.filter(is_base).cloned().unwrap_or_else(|| past.base_text(cut, origin))),
    };
    let report = released(past).map(|report| KeyReport { changes: value.as_ref() != past.live, ..report });
    Outcome { value, report, ..Outcome::default() }
}

/// The status keeps the key, and so its base, until the release is written.
fn released(past: &Past<'_>) -> Option<KeyReport> {
    // Whatever held the key before, nothing holds it now.
    let status = KeyStatus { state: Some(KeyState::Merged), ..stored_status(past)? };
    Some(KeyReport::new(status, OnWrite::IsReleased))
}
