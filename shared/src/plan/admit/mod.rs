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

use std::{cell::Cell, sync::Arc};

pub use fixed::{Contributor, FixedEntries};
pub use overlap::InitOrFooter;
pub use overrides::{Layers, Winners};
pub use places::{Given, Places};
use search::Search;
pub use shadow::Contribution;
pub use size::{FULL, Room};

use crate::{
    api::{Diagnostic, Name, Reason},
    check::WholeChecks,
    format::{Digest, Entry, differ},
    ledger::{Fingerprint, Salt},
};

const MAX_ROUNDS: usize = 16;

/// One fragment, and what its source has in the key now.
#[derive(Clone)]
pub struct Source<'a> {
    pub name: &'a Name,
    /// The entries that it would own, if it has passed the checks on a fragment alone.
    pub given: Result<Arc<[Entry]>, Diagnostic>,
    /// Its entries in the live value.
    pub last: Arc<[Entry]>,
    /// Its entries in the ledger, which stay its own even while another writer has removed them.
    pub fingerprints: &'a [Fingerprint],
    /// The slots that it occupies while its entry there is overridden, as the ledger has them.
    pub overridden: Vec<Digest>,
    /// Whether it keeps its last entries while it is rejected.
    pub keeps: bool,
    /// Whether a pin gives entries that it has had in the target before. Only a check that evicts refuses those.
    pub is_restored: bool,
}

/// What a source ends up with.
#[derive(Clone)]
pub struct Decision {
    pub problem: Option<Diagnostic>,
    /// The fragment's entries, or with a fault those that are kept.
    pub entries: Arc<[Entry]>,
}

pub struct Admission {
    pub decisions: Vec<Decision>,
    /// A failure that no source could be blamed for. The key must be held.
    pub failure: Option<Diagnostic>,
    /// Set if the standings only revoke, and are to be written although the key is held for that failure.
    pub revokes: bool,
    /// The checks on the whole value that it fails, and is written all the same, each with the one giver at fault.
    pub failing: Vec<(Option<Contributor>, Diagnostic)>,
}

pub struct Constraints<'a> {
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
struct Rejection {
    source: usize,
    problem: Diagnostic,
    /// Whether its kept entries go too.
    loses_kept: bool,
}

pub fn admit<'s>(constraints: &Constraints<'_>, sources: &[Source<'s>]) -> Admission {
    let sized = |source: &Source<'s>| match size::judge_alone(constraints, source) {
        Some(problem) => Source { given: Err(problem), ..source.clone() },
        None => source.clone(),
    };
    let admission = admit_lastingly(constraints, sources.iter().map(sized).collect());
    if admission.failure.is_some()
        && let Some(decisions) = held::revocations(constraints, sources, &admission.decisions)
    {
        let search = Search { sources, decisions: &decisions, tried: &Cell::new(0) };
        constraints.fixed.forget_value();
        if size::judge(constraints, sources, &decisions).is_none()
            && read_back::judge(constraints.fixed, &search).is_none()
        {
            return Admission { decisions, revokes: true, ..admission };
        }
    }
    admission
}

/// Admits until the outcome would stand in the next plan too, so that one write is enough.
fn admit_lastingly(constraints: &Constraints<'_>, mut sources: Vec<Source<'_>>) -> Admission {
    let mut admission = pass(constraints, &sources);
    for _ in 0..MAX_ROUNDS / 2 {
        let pairs = || sources.iter().zip(&admission.decisions);
        let contested = pairs().any(|(source, decision)| source.given.is_ok() && decision.problem.is_some());
        if admission.failure.is_some() || !contested {
            break;
        }
        let winners = constraints.fixed.winners(admission.decisions.iter().map(|it| &*it.entries));
        if !pairs().any(|(source, decision)| differ(&source.last, &winners.visible(&decision.entries))) {
            break;
        }
        for (source, decision) in sources.iter_mut().zip(&admission.decisions) {
            (source.last, source.fingerprints) = (winners.visible(&decision.entries), &[]);
            source.overridden = winners.slots_over(&decision.entries, constraints.salt).collect();
        }
        admission = pass(constraints, &sources);
    }
    admission
}

fn pass(constraints: &Constraints<'_>, sources: &[Source<'_>]) -> Admission {
    let mut solver = conflict::ConflictSolver::new(constraints, sources);
    let mut too_large: Vec<usize> = Vec::new();
    let (mut rounds, tried) = (0, Cell::new(0));
    loop {
        let mut decisions = solver.settle();
        let (failure, rejections) = match judge(constraints, &Search { sources, decisions: &decisions, tried: &tried })
        {
            Ok(passed) => {
                for Rejection { source, problem, .. } in passed.stale {
                    decisions[source].problem.get_or_insert(problem);
                }
                return Admission { decisions, failure: None, revokes: false, failing: passed.failing };
            }
            Err(failed) => failed,
        };
        rounds += 1;
        if rejections.is_empty() || rounds > MAX_ROUNDS {
            return Admission { decisions, failure: Some(failure), revokes: false, failing: Vec::new() };
        }
        // A source's kept entries may differ from its fragment's in nothing but their spelling.
        constraints.fixed.forget_value();
        if failure.reason == Reason::TooLarge {
            too_large.extend(rejections.iter().map(|rejection| rejection.source));
        } else {
            // Whoever goes now may have taken the room that others were refused.
            too_large.drain(..).for_each(|source| solver.readmit(source));
        }
        rejections.into_iter().for_each(|rejection| solver.bar(rejection));
    }
}

/// The error has what is wrong with the value, and the sources that must go for it.
fn judge(constraints: &Constraints<'_>, search: &Search<'_>) -> Result<schema::Passed, (Diagnostic, Vec<Rejection>)> {
    size::judge(constraints, search.sources, search.decisions).map_or(Ok(()), Err)?;
    let passed = schema::judge(constraints, search)?;
    read_back::judge(constraints.fixed, search).map_or(Ok(passed), Err)
}
