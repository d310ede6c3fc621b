//! Who is accepted, kept or rejected in one key. This is the same for every strategy.
//!
//! A round settles conflicts, then measures the result, validates it and reads it back. Each failure is laid on a source, and the
//! next round starts without it. Every step is linear in the entries, and every loop has a cap.

mod conflict;
mod fixed;
mod held;
mod key_lines;
mod overlap;
mod overrides;
mod places;
mod read_back;
mod schema;
mod search;
mod shadow;
mod size;
mod value;

use std::{cell::Cell, rc::Rc};

pub use fixed::{FixedEntries, Giver};
pub use overlap::InitOrFooter;
pub use overrides::{Layers, Winners};
pub use places::{Given, Places};
use search::Search;
pub use shadow::Contribution;
pub use size::{FULL, Room};

use crate::{
    check::WholeChecks,
    digest::Digest,
    entry::{Entry, differ},
    ledger::{Mark, Salt},
    name::Name,
    problem::{Fault, Reason},
};

const MAX_ROUNDS: usize = 16;

/// One fragment, and what its source has in the key now.
#[derive(Clone)]
pub struct Source<'a> {
    pub name: &'a Name,
    /// The entries that it would own, if it has passed the checks on a fragment alone.
    pub given: Result<Rc<[Entry]>, Fault>,
    /// Its entries in the live value.
    pub last: Rc<[Entry]>,
    /// Its entries in the ledger, which stay its own even while another writer has removed them.
    pub marks: &'a [Mark],
    /// The slots that it occupies while its entry there is overridden, as the ledger has them.
    pub overridden: Vec<Digest>,
    /// Whether it keeps its last entries while it is rejected.
    pub keeps: bool,
    /// Whether a pin gives entries that it has had in the target before. Only a check that evicts refuses those.
    pub is_restored: bool,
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
    /// Set if the standings only revoke, and are to be written although the key is held for that failure.
    pub revokes: bool,
    /// The checks on the whole value that it fails, and is written all the same, each with the one giver at fault.
    pub failing: Vec<(Option<Giver>, Fault)>,
}

pub struct Terms<'a> {
    pub fixed: &'a FixedEntries<'a>,
    pub checks: Option<&'a WholeChecks<'a>>,
    pub room: Room,
    /// How much of that no fragment may grow into.
    pub reserved: usize,
    /// That of the sources' marks.
    pub salt: Salt,
    /// Whether no check evicts these entries of the source at this index.
    pub may_keep: &'a dyn Fn(usize, &[Entry]) -> bool,
}

/// A failure of the whole value, laid on one source.
struct Blame {
    source: usize,
    fault: Fault,
    /// Whether its kept entries go too.
    loses_kept: bool,
}

pub fn admit<'s>(terms: &Terms<'_>, sources: &[Source<'s>]) -> Admission {
    let sized = |source: &Source<'s>| match size::judge_alone(terms, source) {
        Some(fault) => Source { given: Err(fault), ..source.clone() },
        None => source.clone(),
    };
    let admission = admit_lastingly(terms, sources.iter().map(sized).collect());
    if admission.failure.is_some()
        && let Some(standings) = held::revocations(terms, sources, &admission.standings)
    {
        let search = Search { sources, standings: &standings, tried: &Cell::new(0) };
        terms.fixed.forget_value();
        if size::judge(terms, sources, &standings).is_none() && read_back::judge(terms.fixed, &search).is_none() {
            return Admission { standings, revokes: true, ..admission };
        }
    }
    admission
}

/// Admits until the outcome would stand in the next plan too, so that one write is enough.
fn admit_lastingly(terms: &Terms<'_>, mut sources: Vec<Source<'_>>) -> Admission {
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
    let (mut rounds, tried) = (0, Cell::new(0));
    loop {
        let mut standings = solver.settle();
        let (failure, blames) = match judge(terms, &Search { sources, standings: &standings, tried: &tried }) {
            Ok(passed) => {
                for Blame { source, fault, .. } in passed.stale {
                    standings[source].fault.get_or_insert(fault);
                }
                return Admission { standings, failure: None, revokes: false, failing: passed.failing };
            }
            Err(failed) => failed,
        };
        rounds += 1;
        if blames.is_empty() || rounds > MAX_ROUNDS {
            return Admission { standings, failure: Some(failure), revokes: false, failing: Vec::new() };
        }
        // A source's kept entries may differ from its fragment's in nothing but their spelling.
        terms.fixed.forget_value();
        if failure.reason == Reason::TooLarge {
            too_large.extend(blames.iter().map(|blame| blame.source));
        } else {
            // Whoever goes now may have taken the room that others were refused.
            too_large.drain(..).for_each(|source| solver.readmit(source));
        }
        blames.into_iter().for_each(|blame| solver.bar(blame));
    }
}

/// The error has what is wrong with the value, and the sources that must go for it.
fn judge(terms: &Terms<'_>, search: &Search<'_>) -> Result<schema::Passed, (Fault, Vec<Blame>)> {
    size::judge(terms, search.sources, search.standings).map_or(Ok(()), Err)?;
    let passed = schema::judge(terms, search)?;
    read_back::judge(terms.fixed, search).map_or(Ok(passed), Err)
}
