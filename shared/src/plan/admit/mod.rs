//! Admission decides, for one key, which fragments are accepted and what the rejected ones keep. It is the same for
//! every strategy.
//!
//! There are three loops, each inside the one before it. Each has a cap, and runs once when no fragment is at fault.
//!
//! | Loop | Repeats |
//! |---|---|
//! | [`admit_until_stable`] | while the next plan could decide otherwise, so that one write is enough |
//! | [`reject_until_valid`] | while the merged value is too large, fails a check or does not read back |
//! | [`ConflictSolver::settle`] | while a source that loses a conflict falls back to entries that may displace others |

// The entries of a value, their order and their text.
mod contributor;
mod key_lines;
mod merge_order;
mod overlap;
mod overrides;
mod places;
mod render;
mod shadow;

mod fixed;

// Who is accepted.
mod checks;
mod conflict;
mod read_back;
mod revocations;
mod round;
mod size;

use std::{cell::Cell, sync::Arc};

use conflict::ConflictSolver;
pub use contributor::Contributor;
pub use fixed::FixedEntries;
pub use overlap::InitOrFooter;
pub use overrides::{Layers, Winners};
pub use places::{EntryOrder, OrderedEntry};
use round::Round;
pub use shadow::Contribution;
pub use size::Room;

use crate::{
    api::{Diagnostic, Name, Reason},
    check::WholeChecks,
    format::{Digest, Entry, differ},
    ledger::{Fingerprint, Salt},
};

const MAX_ROUNDS: usize = 16;

/// One fragment, and what its source has in the key now.
#[derive(Clone)]
pub struct Candidate<'a> {
    pub name: &'a Name,
    /// The entries that it would own, or why it fails the checks on a fragment alone.
    pub given: Result<Arc<[Entry]>, Diagnostic>,
    /// Its entries in the live value.
    pub last: Arc<[Entry]>,
    /// Its entries in the ledger, which stay its own even while another writer has removed them.
    pub fingerprints: &'a [Fingerprint],
    /// The slots that it occupies while its entry there is overridden, as the ledger has them.
    pub overridden: Vec<Digest>,
    /// Whether it keeps its last entries while it is rejected.
    pub keeps: bool,
    /// Whether a pin gives entries that it has had in the target before. Only a check that evicts rejects those.
    pub is_restored: bool,
}

/// What a source ends up with.
#[derive(Clone)]
pub struct Decision {
    pub problem: Option<Diagnostic>,
    /// The fragment's entries or, if it has a problem, the kept entries.
    pub entries: Arc<[Entry]>,
}

pub struct Admission {
    /// One for each source.
    pub decisions: Vec<Decision>,
    /// A failure for which no source is at fault. The key must be held.
    pub failure: Option<Diagnostic>,
    /// Whether the decisions only revoke entries, and are to be written although the key is held for that failure.
    pub revokes: bool,
    /// The checks that the value fails and is written all the same, each with the contributor at fault if there is one.
    pub failing: Vec<(Option<Contributor>, Diagnostic)>,
}

/// All that admission depends on, besides the sources.
pub struct Constraints<'a> {
    pub fixed: &'a FixedEntries<'a>,
    pub checks: Option<&'a WholeChecks<'a>>,
    pub room: Room,
    /// The bytes of `room` that no fragment may grow into.
    pub reserved: usize,
    /// The salt of the sources' fingerprints.
    pub salt: Salt,
    /// Whether the source at this index may keep these entries, because no check evicts them.
    pub may_keep: &'a dyn Fn(usize, &[Entry]) -> bool,
}

/// Why a merged value cannot be written, and the sources that are at fault.
struct Invalid {
    problem: Diagnostic,
    rejections: Vec<Rejection>,
}

struct Rejection {
    source: usize,
    problem: Diagnostic,
    /// Whether its kept entries go too.
    evicts: bool,
}

impl Rejection {
    fn new(source: usize, problem: Diagnostic) -> Self {
        Self { source, problem, evicts: false }
    }
}

pub fn admit(constraints: &Constraints<'_>, sources: &[Candidate<'_>]) -> Admission {
    let mut candidates = sources.to_vec();
    for source in &mut candidates {
        if let Some(problem) = size::too_large_alone(constraints, source) {
            source.given = Err(problem);
        }
    }
    let admission = admit_until_stable(constraints, candidates);
    if admission.failure.is_some()
        && let Some(decisions) = revocations::only(constraints, sources, &admission.decisions)
    {
        return Admission { decisions, revokes: true, ..admission };
    }
    admission
}

/// A fragment may be rejected only because of entries that this very write removes. So if one is rejected and the
/// target changes, admission runs again as the next plan would, from what the write would leave.
fn admit_until_stable(constraints: &Constraints<'_>, mut sources: Vec<Candidate<'_>>) -> Admission {
    let mut admission = reject_until_valid(constraints, &sources);
    for _ in 0..MAX_ROUNDS / 2 {
        let pairs = || sources.iter().zip(&admission.decisions);
        let has_rejected = pairs().any(|(source, decision)| source.given.is_ok() && decision.problem.is_some());
        if admission.failure.is_some() || !has_rejected {
            break;
        }
        let winners = constraints.fixed.winners(admission.decisions.iter().map(|decision| &*decision.entries));
        if !pairs().any(|(source, decision)| differ(&source.last, &winners.visible(&decision.entries))) {
            break;
        }
        for (source, decision) in sources.iter_mut().zip(&admission.decisions) {
            source.last = winners.visible(&decision.entries);
            source.fingerprints = &[];
            source.overridden = winners.slots_over(&decision.entries, constraints.salt).collect();
        }
        admission = reject_until_valid(constraints, &sources);
    }
    admission
}

/// Each round settles the conflicts and checks the merged value. The next one starts without the sources at fault.
fn reject_until_valid(constraints: &Constraints<'_>, sources: &[Candidate<'_>]) -> Admission {
    let mut solver = ConflictSolver::new(constraints, sources);
    let mut without_room = Vec::new();
    let trials = Cell::new(0);
    let mut rounds = 0;
    loop {
        rounds += 1;
        let mut decisions = solver.settle();
        let checked = check(&Round::new(constraints, sources, &decisions, &trials));
        let Invalid { problem, rejections } = match checked {
            Ok(tolerated) => {
                for Rejection { source, problem, .. } in tolerated.stale {
                    decisions[source].problem.get_or_insert(problem);
                }
                return Admission { decisions, failure: None, revokes: false, failing: tolerated.failing };
            }
            Err(invalid) => invalid,
        };
        if rejections.is_empty() || rounds > MAX_ROUNDS {
            return Admission { decisions, failure: Some(problem), revokes: false, failing: Vec::new() };
        }
        // A source's kept entries may differ from its fragment's in nothing but their spelling.
        constraints.fixed.forget_rendered();
        if problem.reason == Reason::TooLarge {
            without_room.extend(rejections.iter().map(|rejection| rejection.source));
        } else {
            // The sources that go now may have taken the room that others lacked.
            for source in without_room.drain(..) {
                solver.readmit(source);
            }
        }
        for rejection in rejections {
            solver.reject(rejection);
        }
    }
}

fn check(round: &Round<'_>) -> Result<checks::Tolerated, Invalid> {
    size::check(round)?;
    let tolerated = checks::check(round)?;
    read_back::check(round)?;
    Ok(tolerated)
}
