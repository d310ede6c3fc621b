//! Who is accepted, kept or rejected in one key. This is the same for every strategy.
//!
//! A round settles conflicts, then measures the result, then validates it. Each failure is laid on a source, and the
//! next round starts without it. Every step is linear in the entries, and every loop has a cap.

mod conflict;
mod fixed;
mod overlap;
mod overrides;
mod places;
mod schema;
mod shadow;
mod size;

use std::rc::Rc;

pub use fixed::{FixedEntries, Giver};
pub use overlap::InitOrFooter;
pub use overrides::{Layers, Winners};
pub use places::Places;
pub use shadow::Contribution;
pub use size::{FULL, Room};

use crate::{
    check::WholeChecks,
    digest::Digest,
    entry::{Entry, differ},
    ledger::{Mark, Salt},
    problem::{Fault, Reason},
};

const MAX_ROUNDS: usize = 16;

/// One fragment, and what its source has in the key now.
#[derive(Clone)]
pub struct Source<'a> {
    /// How messages name it.
    pub name: &'a dyn std::fmt::Display,
    /// The entries that it would own, if it has passed the checks on a fragment alone.
    pub given: Result<Rc<[Entry]>, Fault>,
    /// Its entries in the live value.
    pub last: Rc<[Entry]>,
    /// Its entries in the ledger, which stay its own even while another writer has removed them.
    pub marks: &'a [Mark],
    /// The slots that it occupies while its entry there is overridden, as the ledger has them.
    pub overridden: Vec<Digest>,
}

/// What a source ends up with.
#[derive(Clone)]
pub struct Standing {
    pub fault: Option<Fault>,
    /// The fragment's entries, or with a fault those that are kept.
    pub entries: Rc<[Entry]>,
}

pub struct Admission {
    pub standings: Vec<Standing>,
    /// A failure that no source could be blamed for. The key must be held.
    pub failure: Option<Fault>,
}

pub struct Terms<'a> {
    pub fixed: &'a FixedEntries<'a>,
    pub checks: Option<&'a WholeChecks<'a>>,
    pub room: Room,
    /// How much of that no fragment may grow into.
    pub reserved: usize,
    /// That of the sources' marks.
    pub salt: Salt,
    /// Whether the source at this index may keep these entries while it is rejected.
    pub may_keep: &'a dyn Fn(usize, &[Entry]) -> bool,
}

/// A failure of the whole value, laid on one source.
struct Blame {
    source: usize,
    fault: Fault,
    /// Whether its kept entries fail too.
    loses_kept: bool,
}

/// Admits until the outcome would stand in the next plan too, so that one write is enough.
pub fn admit(terms: &Terms<'_>, mut sources: Vec<Source<'_>>) -> Admission {
    let mut admission = pass(terms, &sources);
    for _ in 0..MAX_ROUNDS / 2 {
        let pairs = || sources.iter().zip(&admission.standings);
        let contested = pairs().any(|(source, standing)| source.given.is_ok() && standing.fault.is_some());
        if admission.failure.is_some() || !contested {
            break;
        }
        let winners = terms.fixed.winners(admission.standings.iter().map(|it| &*it.entries));
        if !pairs().any(|(source, standing)| differ(&source.last, &winners.visible(&standing.entries))) {
            break;
        }
        for (source, standing) in sources.iter_mut().zip(&admission.standings) {
            (source.last, source.marks) = (winners.visible(&standing.entries), &[]);
            source.overridden = winners.slots_over(&standing.entries, terms.salt).collect();
        }
        admission = pass(terms, &sources);
    }
    admission
}

fn pass(terms: &Terms<'_>, sources: &[Source<'_>]) -> Admission {
    let mut solver = conflict::ConflictSolver::new(terms, sources);
    let mut too_large: Vec<usize> = Vec::new();
    let (mut rounds, mut tried) = (0, 0);
    loop {
        let standings = solver.settle();
        let Some((failure, blames)) =
            size::judge(terms, sources, &standings).or_else(|| schema::judge(terms, sources, &standings, &mut tried))
        else {
            return Admission { standings, failure: None };
        };
        rounds += 1;
        if blames.is_empty() || rounds > MAX_ROUNDS {
            return Admission { standings, failure: Some(failure) };
        }
        if failure.reason == Reason::TooLarge {
            too_large.extend(blames.iter().map(|blame| blame.source));
        } else {
            // Whoever goes now may have taken the room that others were refused.
            too_large.drain(..).for_each(|source| solver.readmit(source));
        }
        blames.into_iter().for_each(|blame| solver.bar(blame));
    }
}
