//! Reads and writes the status as the Go controller does, so that cmmc can take over from it and be rolled back to it.
//!
//! That controller knows no ledger. Its status has, for each key, the base in `init` and whether it created the key.

use crate::{
    api::{KeyState, KeyStatus, MergeTargetStatus, Strategy, json::stored_size},
    format::concat,
    select::{Feed, Source},
};

/// etcd refuses an object over 1.5 MiB, and the rest of the MergeSource needs room too.
const MAX_OUTPUT: usize = 1 << 20;

/// The same status in our own form.
pub fn own_form(status: &KeyStatus) -> KeyStatus {
    let init = status.init.clone().or_else(|| status.is_from_go().then(String::new));
    KeyStatus { init, state: status.state.or(Some(KeyState::Merged)), ..status.clone() }
}

/// Whether to report a key as created, and its `init`, as [`KeyStatus::base`] and the Go controller read them.
pub fn created_and_init<'a>(
    strategy: Strategy,
    created: bool,
    base: Option<&'a str>,
    init: &'a str,
) -> (bool, Option<&'a str>) {
    match strategy {
        Strategy::Concat if created && base == Some("") => (true, Some(init)),
        Strategy::Concat => (false, base),
        _ => (created, base),
    }
}

/// Our CRDs give every status this field. The Go controller's prune it, and we would write it again and again.
pub fn has_our_crds(observed_generation: Option<i64>) -> bool {
    observed_generation.is_some()
}

/// What the Go controller's CRDs keep of a status, apart from its conditions.
pub fn pruned(status: MergeTargetStatus) -> MergeTargetStatus {
    // After pruning, a key that is held before its first write would look written, and an unknown base would look empty.
    let survives = |key: &KeyStatus| key.base().is_some() && (key.state != Some(KeyState::Held) || key.is_written());
    let prune = |(name, key): (String, KeyStatus)| {
        (name, KeyStatus { init: key.init, newly_created: key.newly_created, ..KeyStatus::default() })
    };
    let data = status.data.into_iter().filter(|(_, key)| survives(key)).map(prune).collect();
    MergeTargetStatus { newly_created: status.newly_created, data, ..MergeTargetStatus::default() }
}

/// A MergeSource's `status.output`: the joined fragments, unless they are too large to store.
pub fn output(feed: &Feed) -> Option<String> {
    let sources = feed.sources.iter().filter(|source| source.excluded.is_none());
    if sources.clone().any(Source::has_dropped_text) {
        return None;
    }
    let texts: Vec<_> =
        sources.flat_map(|source| feed.fragments(source)).filter_map(|(_, value)| value.text()).collect();
    if texts.iter().map(|text| text.len()).sum::<usize>() > MAX_OUTPUT {
        return None;
    }
    let output = concat::join(texts, None);
    // JSON takes at most six bytes for one, so a short text need not be measured.
    (output.len() <= MAX_OUTPUT / 6 || stored_size(&output) <= MAX_OUTPUT).then_some(output)
}
