//! A new check can make the live value fail with no fragment at fault. The key is then held, but teams can still revoke.

use std::cell::Cell;

use foldhash::HashSet;

use super::{Candidate, Constraints, Decision, Round, read_back, size};
use crate::{
    check::Failure,
    format::{Digest, Entry, Tally},
};

/// The decisions in which every change waits, unless it only removes entries. None if that would remove nothing, or
/// would make the value fail in a way in which it does not fail already.
pub fn only(constraints: &Constraints<'_>, sources: &[Candidate<'_>], decisions: &[Decision]) -> Option<Vec<Decision>> {
    let checks = constraints.checks?;
    let (_, live) = constraints.fixed.live.as_ref()?;
    let mut revoking = decisions.to_vec();
    for (decision, source) in revoking.iter_mut().zip(sources) {
        let last = Tally::of(&*source.last);
        if decision.entries.iter().any(|entry| !entry.is_vacancy() && entry.copy >= last.get(entry.digest)) {
            decision.entries = source.last.clone();
        }
    }
    let trials = Cell::new(0);
    let round = Round::new(constraints, sources, &revoking, &trials);
    let before: Vec<_> = live.entries.iter().filter(|entry| !entry.latent).collect();
    let after: Vec<_> = round.placed().iter().map(|(entry, _)| *entry).collect();

    let had = Tally::of(before.iter().copied());
    let has = Tally::of(after.iter().copied());
    let wanted = Tally::of(decisions.iter().flat_map(|decision| decision.entries.iter()));
    let exceeds = |entry: &Entry, one: &Tally, other: &Tally| {
        !entry.says_nothing() && one.get(entry.digest) > other.get(entry.digest)
    };
    let adds = after.iter().any(|entry| exceeds(entry, &has, &had));
    let removed: Vec<_> = before.iter().filter(|entry| exceeds(entry, &had, &has)).collect();
    // An entry that moves to a fragment that waits has not been revoked.
    if adds || removed.is_empty() || removed.iter().any(|entry| exceeds(entry, &wanted, &has)) {
        return None;
    }

    let failures = |entries: &[&Entry]| -> HashSet<(Digest, Option<Digest>)> {
        let identity = |failure: Failure| (failure.cause, failure.entry().map(|index| entries[index].digest));
        checks.failures(round.fixed.format, entries).into_iter().map(identity).collect()
    };
    if !failures(&after).is_subset(&failures(&before)) {
        return None;
    }
    round.fixed.forget_rendered();
    size::check(&round).ok()?;
    read_back::check(&round).ok()?;
    Some(revoking)
}
