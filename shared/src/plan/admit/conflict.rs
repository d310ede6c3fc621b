//! Settles conflicts between entries. The base wins, then `init` and `footer`, then the source that occupies the slot,
//! and then the earlier source in merge order.
//!
//! All current fragments are tried together, and only a loser falls back to its kept entries. Trying one source at a
//! time against the live value would let two teams that trade entries block each other for good.

use std::{cell::OnceCell, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{Candidate, Constraints, Contributor, Decision, MAX_ROUNDS, Rejection};
use crate::{
    api::{Diagnostic, Reason},
    format::{Claim, Entry, Table},
    ledger::{Fingerprint, Salt},
};

pub struct ConflictSolver<'a> {
    constraints: &'a Constraints<'a>,
    claimants: Vec<Claimant<'a>>,
}

struct Claimant<'a> {
    source: &'a Candidate<'a>,
    /// Why it is rejected, if that is not for a conflict.
    problem: Option<Diagnostic>,
    entries: &'a [Entry],
    /// Its claims to the slots that it occupies already. Those with an unchanged value are served first.
    unchanged_claims: Vec<Claim>,
    changed_claims: Vec<Claim>,
    kept: OnceCell<Arc<[Entry]>>,
}

/// Who has which slot, in one attempt to settle the conflicts.
struct Attempt {
    table: Table<Contributor>,
    /// For each source that is rejected, the entries that it has instead of its fragment.
    fallbacks: Vec<Option<Arc<[Entry]>>>,
}

impl<'a> Claimant<'a> {
    fn new(source: &'a Candidate<'a>, salt: Salt) -> Self {
        let entries = source.given.as_deref().unwrap_or_default();
        let recorded = source.fingerprints.iter().map(|fingerprint| fingerprint.digest);
        let mut unchanged_claims = Vec::new();
        let mut changed_claims = Vec::new();
        if recorded.clone().eq(entries.iter().map(|entry| salt.on(entry.digest))) {
            // It gives just what it has, as most sources do in most plans.
            unchanged_claims.extend(entries.iter().flat_map(Entry::claims));
        } else if entries.first().is_some_and(|entry| entry.claims().next().is_some()) {
            // Each slot that it occupies, with the value there if that is known.
            let mut occupied: HashMap<_, _> =
                source.fingerprints.iter().map(Fingerprint::slot).map(|slot| (slot, None)).collect();
            let recorded: HashSet<_> = recorded.collect();
            let still_given = entries.iter().filter(|entry| recorded.contains(&salt.on(entry.digest)));
            for claim in source.last.iter().chain(still_given).flat_map(Entry::claims) {
                occupied.insert(salt.on(claim.slot), Some(claim.value));
            }
            for claim in entries.iter().flat_map(Entry::claims) {
                match occupied.remove(&salt.on(claim.slot)) {
                    Some(Some(value)) if value == claim.value => unchanged_claims.push(claim),
                    Some(_) => changed_claims.push(claim),
                    None => {}
                }
            }
        }
        let overridden: HashSet<_> = source.overridden.iter().collect();
        for entry in entries.iter().filter(|entry| entry.layer.is_some() && overridden.contains(&salt.on(entry.slot))) {
            changed_claims.extend(entry.claims().last());
        }
        let problem = source.given.as_ref().err().cloned();
        Self { source, problem, entries, unchanged_claims, changed_claims, kept: OnceCell::new() }
    }

    /// Whether it matters to others if it loses: its kept entries may displace them, or its claims may have done so.
    fn occupies_slots(&self) -> bool {
        !(self.source.last.is_empty() && self.unchanged_claims.is_empty() && self.changed_claims.is_empty())
    }

    /// Claims all of its entries or none.
    fn try_claim(&self, table: &mut Table<Contributor>, index: usize) -> bool {
        let fits = self.entries.iter().all(|entry| table.clash(entry).is_none());
        if fits {
            add_all(table, self.entries, index);
        }
        fits
    }
}

fn add_all(table: &mut Table<Contributor>, entries: &[Entry], source: usize) {
    for entry in entries {
        table.add(entry, Contributor::Source(source));
    }
}

impl<'a> ConflictSolver<'a> {
    pub fn new(constraints: &'a Constraints<'a>, sources: &'a [Candidate<'a>]) -> Self {
        Self { constraints, claimants: sources.iter().map(|source| Claimant::new(source, constraints.salt)).collect() }
    }

    /// Leaves a source's fragment out from now on.
    pub fn reject(&mut self, rejection: Rejection) {
        let claimant = &mut self.claimants[rejection.source];
        claimant.problem.get_or_insert(rejection.problem);
        if rejection.evicts {
            claimant.kept = OnceCell::from(Arc::default());
        }
    }

    pub fn readmit(&mut self, source: usize) {
        self.claimants[source].problem = None;
    }

    /// Starts again for as long as a loser occupies slots, with that loser rejected. Then gives each loser another try.
    pub fn settle(&self) -> Vec<Decision> {
        let mut is_rejected: Vec<_> = self.claimants.iter().map(|claimant| claimant.problem.is_some()).collect();
        let mut rounds = 0;
        let mut attempt = loop {
            let mut attempt = self.claim_kept(&is_rejected);
            let mut starts_again = false;
            for loser in self.claim_fragments(&mut attempt) {
                attempt.fallbacks[loser] = Some(Arc::default());
                if self.claimants[loser].occupies_slots() {
                    is_rejected[loser] = true;
                    starts_again = true;
                }
            }
            if !starts_again {
                break attempt;
            }
            rounds += 1;
            if rounds == MAX_ROUNDS {
                // The cascade is too long. Starting from everyone's kept entries, the retries admit whoever fits alone.
                is_rejected.fill(true);
            }
        };
        while rounds < 2 * MAX_ROUNDS && self.retry_losers(&mut attempt) {
            rounds += 1;
        }
        self.decisions(attempt.fallbacks)
    }

    /// What a source has while it is rejected: its last entries that fit beside the fixed ones, unless a check evicts.
    fn kept(&self, index: usize) -> &[Entry] {
        let Claimant { source, kept, .. } = &self.claimants[index];
        kept.get_or_init(|| {
            let table = &self.constraints.fixed.table;
            let entries: Arc<[Entry]> = source.last.iter().filter(|entry| table.has_room_for(entry)).cloned().collect();
            if source.keeps && (self.constraints.may_keep)(index, &entries) { entries } else { Arc::default() }
        })
    }

    /// Starts an attempt with the fixed entries, and the kept entries of the rejected sources.
    fn claim_kept(&self, is_rejected: &[bool]) -> Attempt {
        let mut table = self.constraints.fixed.table.clone();
        table.reserve(self.claimants.len());
        let mut fallbacks = vec![None; self.claimants.len()];
        for index in (0..self.claimants.len()).filter(|index| is_rejected[*index]) {
            let mut claimed = Vec::new();
            for entry in self.kept(index) {
                if table.has_room_for(entry) {
                    table.add(entry, Contributor::Source(index));
                    claimed.push(entry.clone());
                }
            }
            fallbacks[index] = Some(claimed.into());
        }
        Attempt { table, fallbacks }
    }

    /// The other sources claim the slots that they occupy, and then the rest in merge order. Returns the losers.
    fn claim_fragments(&self, Attempt { table, fallbacks }: &mut Attempt) -> Vec<usize> {
        let accepted = || self.claimants.iter().enumerate().filter(|(index, _)| fallbacks[*index].is_none());
        let unchanged = accepted().map(|(index, claimant)| (index, &claimant.unchanged_claims));
        let changed = accepted().map(|(index, claimant)| (index, &claimant.changed_claims));
        for (index, claims) in unchanged.chain(changed) {
            for claim in claims {
                table.claim(*claim, Contributor::Source(index));
            }
        }
        let mut losers = Vec::new();
        for (index, claimant) in accepted() {
            if !claimant.try_claim(table, index) {
                losers.push(index);
            }
        }
        losers
    }

    /// Returns whether a loser got in, and has so given up kept entries that may have been in another's way.
    fn retry_losers(&self, Attempt { table, fallbacks }: &mut Attempt) -> bool {
        let mut has_freed_slots = false;
        for (index, claimant) in self.claimants.iter().enumerate().filter(|(_, claimant)| claimant.problem.is_none()) {
            let Some(kept) = fallbacks[index].take() else { continue };
            for entry in kept.iter() {
                table.remove(entry);
            }
            if claimant.try_claim(table, index) {
                has_freed_slots |= !kept.is_empty();
            } else {
                add_all(table, &kept, index);
                fallbacks[index] = Some(kept);
            }
        }
        has_freed_slots
    }

    fn decisions(&self, fallbacks: Vec<Option<Arc<[Entry]>>>) -> Vec<Decision> {
        let (losers, others): (Vec<_>, Vec<_>) = (0..self.claimants.len())
            .partition(|index| fallbacks[*index].is_some() && self.claimants[*index].problem.is_none());
        let mut decisions = Vec::with_capacity(self.claimants.len());
        for (claimant, fallback) in self.claimants.iter().zip(fallbacks) {
            let entries = fallback.or_else(|| claimant.source.given.clone().ok()).unwrap_or_default();
            decisions.push(Decision { problem: claimant.problem.clone(), entries });
        }
        if losers.is_empty() {
            return decisions;
        }
        // Losers go in last, so that a message names the other occupant of a slot that the loser shares.
        let mut table = self.constraints.fixed.table.clone();
        for &index in others.iter().chain(&losers) {
            add_all(&mut table, &decisions[index].entries, index);
        }
        for index in losers {
            decisions[index].problem = Some(self.describe_conflict(index, &table));
        }
        decisions
    }

    fn describe_conflict(&self, index: usize, table: &Table<Contributor>) -> Diagnostic {
        for entry in self.claimants[index].entries {
            for claim in entry.claims() {
                let Some(held) = table.obstacle(claim) else { continue };
                let occupant = match held.occupant {
                    Contributor::Source(occupant) if occupant == index => continue,
                    Contributor::Source(occupant) => self.claimants[occupant].source.name.to_string(),
                    fixed => fixed.describe().to_owned(),
                };
                let detail = entry.describe_conflict(claim, held.value, &occupant);
                return Diagnostic::new(Reason::Conflict, detail).at(entry.line);
            }
        }
        Diagnostic::new(Reason::Conflict, "it changes an entry that another source still owns")
    }
}
