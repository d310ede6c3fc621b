//! The checks that one source's entries fail, grouped by the action of each check.

use std::collections::BTreeSet;

use crate::{
    api::{Action, Diagnostic},
    format::Digest,
};

#[derive(Clone, Default)]
pub struct FailedChecks {
    warnings: Vec<Diagnostic>,
    rejections: Vec<Diagnostic>,
    /// One for each check that rejects, and each place where it does.
    causes: BTreeSet<Digest>,
    /// Whether a check with the action `Evict` has failed.
    pub evicts: bool,
}

/// Names a check and the place where it fails. A list's indices are left out, since they shift when an item goes.
pub fn cause(check: &str, steps: &[String]) -> Digest {
    let keys: Vec<_> = steps.iter().filter(|step| step.parse::<usize>().is_err()).collect();
    Digest::of(check, format!("{keys:?}"))
}

impl FailedChecks {
    pub(super) fn add(&mut self, action: Action, cause: Digest, problem: Diagnostic) {
        let problems = if action == Action::Warn {
            &mut self.warnings
        } else {
            self.causes.insert(cause);
            &mut self.rejections
        };
        if problems.len() < Diagnostic::MAX_CHECKS {
            problems.push(problem);
        }
        self.evicts |= action == Action::Evict;
    }

    /// Appends the failures of `other`.
    pub fn and(mut self, other: Self) -> Self {
        self.warnings.extend(other.warnings);
        self.rejections.extend(other.rejections);
        self.causes.extend(other.causes);
        self.evicts |= other.evicts;
        self
    }

    pub fn rejection(&self) -> Option<Diagnostic> {
        Diagnostic::of_all(self.rejections.iter().cloned())
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        Diagnostic::of_all(self.warnings.iter().cloned())
    }

    /// About how much memory it takes in the cache of results.
    pub(super) fn size(&self) -> usize {
        let problems = self.warnings.iter().chain(&self.rejections);
        let problems: usize = problems.map(|problem| size_of::<Diagnostic>() + problem.detail.len()).sum();
        2 * size_of::<Self>() + problems + 2 * size_of::<Digest>() * self.causes.len()
    }

    /// Whether `other` has each of these rejections too.
    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.causes.is_subset(&other.causes)
    }
}
