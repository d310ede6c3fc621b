//! Conflicts: the base wins, then `init` and `footer`, then the occupant, then the earlier newcomer.
//!
//! All current fragments are tried together, and only a loser falls back to its kept entries. Trying one source at a
//! time against the live value would let two teams that trade entries block each other for good.

use std::{cell::OnceCell, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{Constraints, Contributor, Decision, MAX_ROUNDS, Rejection, Source};
use crate::{
    api::{Diagnostic, Reason},
    format::{Claim, Entry, Table},
    ledger::Salt,
};

pub struct ConflictSolver<'a> {
    constraints: &'a Constraints<'a>,
    claimants: Vec<Claimant<'a>>,
}

struct Claimant<'a> {
    source: &'a Source<'a>,
    /// Why it is out before any conflict.
    barred: Option<Diagnostic>,
    entries: &'a [Entry],
    /// Its claims to slots that it occupies: first those with an unchanged value, then those with a new one.
    reserves: [Vec<Claim>; 2],
    kept: OnceCell<Arc<[Entry]>>,
}

/// The table, and the kept entries of each source that is out.
struct Claims {
    table: Table<Contributor>,
    out: Vec<Option<Arc<[Entry]>>>,
}

impl<'a> Claimant<'a> {
    fn new(source: &'a Source<'a>, salt: Salt) -> Self {
        let entries = source.given.as_deref().unwrap_or_default();
        let mut reserves = [Vec::new(), Vec::new()];
        if source
            .fingerprints
            .iter()
            .map(|fingerprint| fingerprint.digest)
            .eq(entries.iter().map(|entry| salt.on(entry.digest)))
        {
            // It gives just what it has, as most sources do in most plans.
            reserves[0].extend(entries.iter().flat_map(Entry::claims));
        } else if entries.first().is_some_and(|entry| entry.claims().next().is_some()) {
            let marked: HashSet<_> = source.fingerprints.iter().map(|fingerprint| fingerprint.digest).collect();
            let still_given = entries.iter().filter(|entry| marked.contains(&salt.on(entry.digest)));
            let mut held: HashMap<_, _> =
                source.fingerprints.iter().map(|fingerprint| (fingerprint.slot(), None)).collect();
            held.extend(
                source
                    .last
                    .iter()
                    .chain(still_given)
                    .flat_map(Entry::claims)
                    .map(|claim| (salt.on(claim.slot), Some(claim.value))),
            );
            for claim in entries.iter().flat_map(Entry::claims) {
                if let Some(value) = held.remove(&salt.on(claim.slot)) {
                    reserves[usize::from(value != Some(claim.value))].push(claim);
                }
            }
        }
        let overridden: HashSet<_> = source.overridden.iter().collect();
        let is_held = |it: &&Entry| it.layer.is_some() && overridden.contains(&salt.on(it.slot));
        reserves[1].extend(entries.iter().filter(is_held).filter_map(|entry| entry.claims().last()));
        Self { source, barred: source.given.as_ref().err().cloned(), entries, reserves, kept: OnceCell::new() }
    }

    /// Claims all of its entries or none.
    fn try_claim(&self, table: &mut Table<Contributor>, index: usize) -> bool {
        let fits = self.entries.iter().all(|entry| table.clash(entry).is_none());
        if fits {
            self.entries.iter().for_each(|entry| table.add(entry, Contributor::Source(index)));
        }
        fits
    }
}

impl<'a> ConflictSolver<'a> {
    pub fn new(constraints: &'a Constraints<'a>, sources: &'a [Source<'a>]) -> Self {
        Self { constraints, claimants: sources.iter().map(|source| Claimant::new(source, constraints.salt)).collect() }
    }

    pub fn bar(&mut self, rejection: Rejection) {
        let claimant = &mut self.claimants[rejection.source];
        claimant.barred.get_or_insert(rejection.problem);
        if rejection.loses_kept {
            claimant.kept = OnceCell::from(Arc::default());
        }
    }

    pub fn readmit(&mut self, source: usize) {
        self.claimants[source].barred = None;
    }

    /// What a source has while it is rejected: its last entries less those that the base refuses, unless a check evicts.
    fn kept(&self, index: usize) -> Arc<[Entry]> {
        let claimant = &self.claimants[index];
        let keep = || {
            let fits = |entry: &&Entry| self.constraints.fixed.table.has_room_for(entry);
            let entries: Arc<[Entry]> = claimant.source.last.iter().filter(fits).cloned().collect();
            if claimant.source.keeps && (self.constraints.may_keep)(index, &entries) { entries } else { Arc::default() }
        };
        claimant.kept.get_or_init(keep).clone()
    }

    pub fn settle(&self) -> Vec<Decision> {
        let mut rejected: Vec<_> = self.claimants.iter().map(|claimant| claimant.barred.is_some()).collect();
        let mut round = 0;
        let mut claims = loop {
            let mut claims = self.claim_kept(&rejected);
            let losers = self.compete(&mut claims);
            let has_stake = |index: &&usize| {
                let claimant = &self.claimants[**index];
                !claimant.source.last.is_empty() || claimant.reserves.iter().any(|claims| !claims.is_empty())
            };
            // A loser's kept entries may displace others, and its reserves may have displaced them already.
            let with_stakes: Vec<_> = losers.iter().filter(has_stake).collect();
            if with_stakes.is_empty() {
                losers.into_iter().for_each(|index| claims.out[index] = Some(Arc::default()));
                break claims;
            }
            with_stakes.into_iter().for_each(|index| rejected[*index] = true);
            round += 1;
            if round == MAX_ROUNDS {
                // Too long a cascade. From everyone's last entries, the retries still admit whoever fits alone.
                rejected.fill(true);
            }
        };
        while round < 2 * MAX_ROUNDS && self.retry(&mut claims) {
            round += 1;
        }
        self.decisions(claims.out)
    }

    /// Claims the kept entries of the rejected.
    fn claim_kept(&self, rejected: &[bool]) -> Claims {
        let mut table = self.constraints.fixed.table.clone();
        table.reserve(self.claimants.len());
        let mut claim_kept = |index| {
            let take = |entry: &&Entry| {
                table.has_room_for(entry).then(|| table.add(entry, Contributor::Source(index))).is_some()
            };
            self.kept(index).iter().filter(take).cloned().collect()
        };
        let out = rejected.iter().enumerate().map(|(index, rejected)| rejected.then(|| claim_kept(index))).collect();
        Claims { table, out }
    }

    /// Lets the others reserve the slots that they occupy, and then claim the rest in merge order. Returns the losers.
    fn compete(&self, Claims { table, out }: &mut Claims) -> Vec<usize> {
        let running = || self.claimants.iter().enumerate().filter(|(index, _)| out[*index].is_none());
        for rank in 0..2 {
            for (index, claimant) in running() {
                claimant.reserves[rank].iter().for_each(|claim| table.claim(*claim, Contributor::Source(index)));
            }
        }
        running().filter(|(index, claimant)| !claimant.try_claim(table, *index)).map(|(index, _)| index).collect()
    }

    /// Gives each loser one more try. Returns whether that freed anything that another could now take.
    fn retry(&self, Claims { table, out }: &mut Claims) -> bool {
        let mut freed = false;
        for (index, claimant) in self.claimants.iter().enumerate().filter(|(_, claimant)| claimant.barred.is_none()) {
            let Some(kept) = out[index].clone() else { continue };
            kept.iter().for_each(|entry| table.remove(entry));
            if claimant.try_claim(table, index) {
                out[index] = None;
                freed |= !kept.is_empty();
            } else {
                kept.iter().for_each(|entry| table.add(entry, Contributor::Source(index)));
            }
        }
        freed
    }

    fn decisions(&self, out: Vec<Option<Arc<[Entry]>>>) -> Vec<Decision> {
        let claimants = self.claimants.iter().zip(out);
        let (mut decisions, lost): (Vec<_>, Vec<_>) = claimants
            .map(|(claimant, kept)| {
                let lost = kept.is_some() && claimant.barred.is_none();
                let entries = kept.or_else(|| claimant.source.given.clone().ok()).unwrap_or_default();
                (Decision { problem: claimant.barred.clone(), entries }, lost)
            })
            .unzip();
        if !lost.contains(&true) {
            return decisions;
        }

        // Losers go in last, so that a slot which one of them shares is named after its other occupant.
        let mut table = self.constraints.fixed.table.clone();
        for losers in [false, true] {
            for (index, decision) in decisions.iter().enumerate().filter(|(index, _)| lost[*index] == losers) {
                decision.entries.iter().for_each(|entry| table.add(entry, Contributor::Source(index)));
            }
        }
        for (index, decision) in decisions.iter_mut().enumerate().filter(|(index, _)| lost[*index]) {
            decision.problem = Some(self.conflict(index, &table));
        }
        decisions
    }

    fn conflict(&self, index: usize, table: &Table<Contributor>) -> Diagnostic {
        let mut wanted =
            self.claimants[index].entries.iter().flat_map(|entry| entry.claims().map(move |claim| (entry, claim)));
        let clash = wanted.find_map(|(entry, claim)| {
            table
                .obstacle(claim)
                .filter(|held| held.occupant != Contributor::Source(index))
                .map(|held| (entry, claim, held))
        });
        let Some((entry, claim, held)) = clash else {
            return Diagnostic::new(Reason::Conflict, "it changes an entry that another source still owns");
        };
        let occupant = match held.occupant {
            Contributor::Source(occupant) => self.claimants[occupant].source.name.to_string(),
            other => other.describe().to_owned(),
        };
        Diagnostic::new(Reason::Conflict, entry.describe_conflict(claim, held.value, &occupant)).at(entry.line)
    }
}
