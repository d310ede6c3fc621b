//! A new check can make the live value fail with no fragment at fault. The key is then held, but teams can still revoke.

use foldhash::HashSet;

use super::{Constraints, Decision, Source};
use crate::{
    check::Failure,
    format::{Digest, Entry, Tally},
};

/// The standings in which every change waits, unless it only removes entries. None if that would remove nothing, or
/// would make the value fail in a way in which it does not fail already.
pub fn revocations(
    constraints: &Constraints<'_>,
    sources: &[Source<'_>],
    decisions: &[Decision],
) -> Option<Vec<Decision>> {
    let (checks, fixed) = (constraints.checks?, constraints.fixed);
    let (_, live) = fixed.live.as_ref()?;
    let wait = |(source, decision): (&Source<'_>, &Decision)| {
        let last = Tally::of(&*source.last);
        let only_removes =
            decision.entries.iter().all(|entry| entry.is_vacancy() || entry.copy < last.get(entry.digest));
        if only_removes { decision.clone() } else { Decision { entries: source.last.clone(), ..decision.clone() } }
    };
    let waiting: Vec<_> = sources.iter().zip(decisions).map(wait).collect();
    let placed = fixed.lay_out(waiting.iter().map(|decision| &*decision.entries));
    let before: Vec<_> = live.entries.iter().filter(|entry| !entry.latent).collect();
    let after: Vec<_> = placed.iter().map(|(entry, _)| *entry).collect();

    let (had, has) = (Tally::of(before.iter().copied()), Tally::of(after.iter().copied()));
    let adds = after.iter().any(|entry| !entry.says_nothing() && has.get(entry.digest) > had.get(entry.digest));
    let is_removed = |entry: &&&Entry| !entry.says_nothing() && has.get(entry.digest) < had.get(entry.digest);
    let removed: Vec<_> = before.iter().filter(is_removed).collect();
    // An entry that moves to a fragment that waits has not been revoked.
    let wanted = Tally::of(decisions.iter().flat_map(|decision| decision.entries.iter()));
    if adds || removed.is_empty() || removed.iter().any(|entry| wanted.get(entry.digest) > has.get(entry.digest)) {
        return None;
    }

    let failures = |entries: &[&Entry]| -> HashSet<(Digest, Option<Digest>)> {
        let identity = |failure: Failure| (failure.cause, failure.entry().map(|index| entries[index].digest));
        checks.failures(fixed.format, entries).into_iter().map(identity).collect()
    };
    failures(&after).is_subset(&failures(&before)).then_some(waiting)
}
