//! Tells [`admit`] what each source gives, and what it has in the key now.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::{
    api::Reason,
    format::Entry,
    fragment::revocation,
    ledger::{self, OwnerEntries},
    plan::{
        admit::{Admission, Candidate, Constraints, FixedEntries, Room, admit},
        prepare::{Input, PreparedKey},
        render::record_of_owners,
        verdict::growth::{OverQuota, excess_alone},
    },
};

pub fn run(prepared: &PreparedKey<'_>, fixed: &FixedEntries<'_>, over_quota: &OverQuota, room: Room) -> Admission {
    let PreparedKey { key, reader, ownership, inputs, .. } = prepared;
    let presumed = presumed_owners(prepared);
    let owners = ownership.recorded().iter().chain(&presumed);
    let fingerprints: HashMap<_, _> = owners.map(|owned| (owned.owner, owned.fingerprints.as_slice())).collect();
    let mut unwritten = HashMap::<_, Vec<_>>::default();
    for owned in ownership.record.iter().flat_map(|record| &record.shadowed) {
        unwritten.entry(owned.owner).or_default().extend(owned.digests());
    }
    let mut sources = Vec::with_capacity(inputs.len());
    for (index, input) in inputs.iter().enumerate() {
        let fragment = input.fragment;
        let last = prepared.last_accepted(fragment);
        sources.push(Candidate {
            name: &fragment.source.id.name,
            given: match input.check_result.problem.as_ref().or(over_quota.get(&index)) {
                Some(problem) => after_revocation(prepared, input, &last).ok_or_else(|| problem.clone()),
                None => excess_alone(prepared, input).map_or_else(|| Ok(input.contribution.ours.clone()), Err),
            },
            last,
            fingerprints: fingerprints.get(&fragment.owner).copied().unwrap_or_default(),
            overridden: unwritten.remove(&fragment.owner).unwrap_or_default(),
            keeps: key.keeps_entries_of(fragment),
            is_restored: fragment.is_frozen() || fragment.facts().is_from_undo,
        });
    }
    let without_sources = record_of_owners(prepared, fixed, &[], &fixed.winners(std::iter::empty()));
    let constraints = Constraints {
        fixed,
        checks: reader.whole_checks.as_ref(),
        room: room.minus(Room { value: 0, ledger: ledger::key_cost(key.name, Some(&without_sources)) }),
        reserved: key.snapshot.merge_target.spec.reserved_bytes as usize,
        salt: key.stored.salt,
        may_keep: &|index, entries| reader.may_keep(entries, &key.fragments[index].facts()),
    };
    let mut admission = admit(&constraints, &sources);
    // A fragment that fails a check and only revokes has its entries removed, and is rejected all the same.
    for (decision, input) in admission.decisions.iter_mut().zip(inputs) {
        decision.problem = input.check_result.problem.clone().or(decision.problem.take());
    }
    admission
}

/// What is left of `last`, if the fragment that a check rejects does nothing but remove entries from it. So a source
/// can still revoke its entries one by one after a check was made stricter.
fn after_revocation(prepared: &PreparedKey<'_>, input: &Input<'_>, last: &[Entry]) -> Option<Arc<[Entry]>> {
    let PreparedKey { key, reader, ownership, .. } = prepared;
    let digests = input.check_result.failing.as_ref()?;
    if !key.keeps_entries_of(input.fragment) {
        return None;
    }
    revocation::rest(reader, &input.fragment.facts(), digests, last, &ownership.base)
}

/// If a key is lost with all record of it, the status still says who had lost a conflict. The others had their entries.
fn presumed_owners(prepared: &PreparedKey<'_>) -> Vec<OwnerEntries> {
    let stored = &prepared.key.stored;
    if stored.live.is_some() || prepared.ownership.record.is_some() {
        return Vec::new();
    }
    let conflicts =
        stored.problems.iter().filter(|problem| problem.reason == Reason::Conflict && problem.key == stored.name);
    let losers: HashSet<_> = conflicts.filter_map(|problem| problem.source.as_deref()).collect();
    if losers.is_empty() {
        return Vec::new();
    }
    let winners = prepared.inputs.iter().filter(|input| !losers.contains(&*input.fragment.source.id.name.to_string()));
    // They get only their slots, since the entries in those may be new, and must pass the checks.
    let slots = |input: &Input<'_>| {
        let entries = input.entries.iter().filter(|entry| entry.slot != entry.digest);
        OwnerEntries::of_digests(input.fragment.owner, entries.map(|entry| stored.salt.on(entry.slot)))
    };
    winners.filter_map(slots).collect()
}
