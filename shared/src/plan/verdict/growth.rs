//! What each fragment of a key counts towards a quota, and whether it grows. Only growth is ever rejected.

use std::{cell::LazyCell, collections::BTreeMap};

use foldhash::HashMap;

use crate::{
    api::{Diagnostic, Reason},
    format::{Digest, Entry, Tally, differ},
    ledger::{Owner, OwnerEntries},
    plan::{
        Usage, Verdict,
        admit::Contributor,
        outcome::Growth,
        output::usage::Measure,
        prepare::{Input, PreparedKey},
        render::Rendered,
    },
};

/// The fragments of a key that are past the quota, by index.
pub type OverQuota = BTreeMap<usize, Diagnostic>;

/// Finds the fragments that grow, and adds to each verdict's usage what the target has beyond the fragment's text.
pub fn find(rendered: &Rendered<'_>, over_quota: &OverQuota, verdicts: &mut [Verdict]) -> Vec<Growth> {
    let prepared = rendered.prepared;
    let PreparedKey { key, format, ownership, .. } = prepared;
    if key.quota().is_none() {
        return Vec::new();
    }
    let recorded: HashMap<_, _> = ownership.recorded().iter().map(|owned| (owned.owner, owned)).collect();
    let written = LazyCell::new(|| by_source(&rendered.placed));
    let read_back = LazyCell::new(|| format.split(&rendered.value).unwrap_or_default().entries);
    let in_target = LazyCell::new(|| by_digest(&read_back));
    let mut growths = Vec::new();
    for (index, (input, verdict)) in prepared.inputs.iter().zip(verdicts).enumerate() {
        let Input { fragment, check_result, contribution, .. } = input;
        let owner = fragment.owner;
        let next = rendered.winners.visible(&contribution.ours);
        let is_unchanged =
            last_size(prepared, owner) == Some(check_result.counted) && !differ(ownership.of(owner), &next);
        if is_unchanged || check_result.problem.is_some() || fragment.is_frozen() || over_quota.contains_key(&index) {
            continue;
        }
        let own: Vec<Entry> = match written.get(&index) {
            Some(entries) => entries.iter().map(|entry| (*entry).clone()).collect(),
            None => Vec::new(),
        };
        let reason = verdict.problem.as_ref().map(|problem| problem.reason);
        if reason.is_none() {
            verdict.usage.bytes += padding(prepared, &own, &in_target);
        }
        let padding = padding(prepared, &own, &by_digest(ownership.last(owner)));
        let grows = grows(prepared, input, &next, padding, recorded.get(&owner).copied());
        if !grows.is_empty() {
            growths.push(Growth {
                index,
                had: prepared.usage_of(ownership.last(owner)),
                wanted: Usage::of_fragment(contribution.ours.len(), check_result.counted + padding),
                grows,
                takes_quota: matches!(reason, None | Some(Reason::TooLarge)),
            });
        }
    }
    growths
}

/// Why a fragment is past the quota whatever else its namespace has, so that no value need be written with it.
pub fn excess_alone(prepared: &PreparedKey<'_>, input: &Input<'_>) -> Option<Diagnostic> {
    let Input { fragment, contribution, .. } = input;
    let namespace = &fragment.source.id.name.namespace;
    let quota = prepared.key.quota().filter(|quota| quota.limits(namespace))?;
    input.usage().excess(quota, namespace, &Measure::ALL)?;
    // What is overridden is no growth, and only admission shows what is.
    if fragment.is_frozen() || contribution.ours.iter().any(|entry| entry.layer.is_some()) {
        return None;
    }
    let recorded = prepared.ownership.recorded().iter().rfind(|owned| owned.owner == fragment.owner);
    input.usage().excess(quota, namespace, &grows(prepared, input, &contribution.ours, 0, recorded))
}

/// The bytes that each source counts, for the ledger.
pub fn sizes(prepared: &PreparedKey<'_>, verdicts: &[Verdict]) -> BTreeMap<Owner, usize> {
    let mut sizes = BTreeMap::new();
    if prepared.key.quota().is_some() {
        for (fragment, verdict) in prepared.key.fragments.iter().zip(verdicts) {
            let is_accepted = verdict.problem.is_none() && !fragment.is_frozen();
            let size = if is_accepted { Some(verdict.usage.bytes) } else { last_size(prepared, fragment.owner) };
            if verdict.usage.entries > 0
                && let Some(size) = size
            {
                sizes.insert(fragment.owner, size);
            }
        }
    }
    sizes
}

/// The bytes that a source counted when it was last accepted.
fn last_size(prepared: &PreparedKey<'_>, owner: Owner) -> Option<usize> {
    prepared.ownership.record?.sizes.get(&owner).copied()
}

/// The measures in which a fragment grows if it gets the entries `next`.
fn grows(
    prepared: &PreparedKey<'_>,
    input: &Input<'_>,
    next: &[Entry],
    padding: usize,
    recorded: Option<&OwnerEntries>,
) -> Vec<Measure> {
    let owner = input.fragment.owner;
    let last = prepared.ownership.last(owner);
    let is_longer = || prepared.written_length(next) + padding > prepared.written_length(last);
    let mut listed = Tally::default();
    for digest in recorded.into_iter().flat_map(OwnerEntries::digests) {
        listed.add(digest);
    }
    // Another writer may have removed what the ledger lists, and to put that back is no growth.
    if next.iter().all(|entry| entry.copy < listed.get(prepared.key.stored.salt.on(entry.digest))) {
        let may_be_longer = match last_size(prepared, owner) {
            Some(size) => input.check_result.counted + padding > size,
            None => !prepared.ownership.damaged,
        };
        return if may_be_longer && is_longer() { vec![Measure::Bytes] } else { Vec::new() };
    }
    let grows_in = |measure: &Measure| match measure {
        Measure::Bytes => last.is_empty() || is_longer(),
        Measure::Entries => next.len() > last.len(),
        Measure::Fragments => last.is_empty(),
    };
    Measure::ALL.into_iter().filter(grows_in).collect()
}

/// How much longer `entries` are in `spellings`. An entry that stays keeps the spelling that the target has.
fn padding(prepared: &PreparedKey<'_>, entries: &[Entry], spellings: &HashMap<Digest, &Entry>) -> usize {
    if !prepared.format.is_tree() {
        return 0;
    }
    let respell = |entry: &Entry| spellings.get(&entry.digest).copied().unwrap_or(entry).clone();
    let respelled: Vec<_> = entries.iter().map(respell).collect();
    prepared.written_length(&respelled).saturating_sub(prepared.written_length(entries))
}

fn by_digest(entries: &[Entry]) -> HashMap<Digest, &Entry> {
    entries.iter().filter(|entry| !entry.latent).map(|entry| (entry.digest, entry)).collect()
}

/// The entries that are written for each source, by its index.
fn by_source<'a>(placed: &[(&'a Entry, Contributor)]) -> HashMap<usize, Vec<&'a Entry>> {
    let mut sources = HashMap::<_, Vec<_>>::default();
    for (entry, contributor) in placed {
        if let Contributor::Source(index) = contributor {
            sources.entry(*index).or_default().push(*entry);
        }
    }
    sources
}
