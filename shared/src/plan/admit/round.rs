//! One round of admission: the decisions to check, and the trials that find whose change makes the value fail.

use std::cell::{Cell, OnceCell};

use super::{Candidate, Constraints, Decision, FixedEntries, Rejection, contributor::Placed};
use crate::{
    api::Diagnostic,
    bisect::Bisection,
    format::{Entry, differ},
};

/// The rounds that share a count of trials may try this many bytes, and in any case this many values.
const MAX_TRIAL_BYTES: usize = 8 << 20;
const MIN_TRIALS: usize = 64;

pub struct Round<'a> {
    pub constraints: &'a Constraints<'a>,
    pub fixed: &'a FixedEntries<'a>,
    pub sources: &'a [Candidate<'a>],
    pub decisions: &'a [Decision],
    /// How many values this round and those before it have tried.
    trials: &'a Cell<usize>,
    placed: OnceCell<Vec<Placed<'a>>>,
}

impl<'a> Round<'a> {
    pub fn new(
        constraints: &'a Constraints<'a>,
        sources: &'a [Candidate<'a>],
        decisions: &'a [Decision],
        trials: &'a Cell<usize>,
    ) -> Self {
        Self { constraints, fixed: constraints.fixed, sources, decisions, trials, placed: OnceCell::new() }
    }

    /// The layout of the value that the decisions give. All checks share it.
    pub fn placed(&self) -> &[Placed<'a>] {
        self.placed.get_or_init(|| self.placed_without(&[]))
    }

    /// The layout without the changes of these sources.
    pub fn placed_without(&self, reverted: &[usize]) -> Vec<Placed<'a>> {
        self.fixed.lay_out(self.fragments_without(reverted))
    }

    /// The entries of each source: its last ones if it is among `reverted`, and otherwise those of its decision.
    pub fn fragments_without(&self, reverted: &[usize]) -> Vec<&'a [Entry]> {
        let mut fragments: Vec<_> = self.decisions.iter().map(|decision| &*decision.entries).collect();
        for &source in reverted {
            fragments[source] = &self.sources[source].last;
        }
        fragments
    }

    /// The accepted sources. An emptied fragment is not among them, because revoking is never rejected.
    pub fn suspects(&self) -> Vec<usize> {
        let is_suspect = |decision: &Decision| decision.problem.is_none() && !decision.entries.is_empty();
        (0..self.decisions.len()).filter(|source| is_suspect(&self.decisions[*source])).collect()
    }

    pub fn has_changed(&self, source: usize) -> bool {
        differ(&self.sources[source].last, &self.decisions[source].entries)
    }

    /// Counts one more trial, and says whether the budget has room for it.
    pub fn may_try(&self) -> bool {
        let trials = self.trials.replace(self.trials.get() + 1);
        let entries = self.decisions.iter().flat_map(|decision| decision.entries.iter());
        trials < MIN_TRIALS
            || trials < MAX_TRIAL_BYTES / (entries.map(|entry| entry.weight() + 32).sum::<usize>() + 4096)
    }

    /// Rejects each source in `groups` whose change makes `trial` fail, with the problem that `explain` gives.
    pub fn bisect<E>(
        &self,
        groups: Vec<Vec<usize>>,
        trial: impl Fn(&[Placed<'a>]) -> Result<(), E>,
        explain: impl Fn(usize, E) -> Diagnostic,
    ) -> Vec<Rejection> {
        let unchanged = self.fragments_without(&groups.concat());
        let mut search = Bisection::new(groups);
        while let Some(applied) = search.next_trial()
            && self.may_try()
        {
            let mut fragments = unchanged.clone();
            for source in applied {
                fragments[source] = &self.decisions[source].entries;
            }
            search.record(trial(&self.fixed.lay_out(fragments)));
        }
        let outcome = search.finish();
        let mut rejections = Vec::new();
        for (source, failure) in outcome.at_fault {
            rejections.push(Rejection::new(source, explain(source, failure)));
        }

        // A namespace that has used up the budget with bad fragments loses its untried changes too. Otherwise one team
        // could hold the key for all.
        let name = |source: usize| self.sources[source].name;
        for source in outcome.untried.into_iter().filter(|source| self.has_changed(*source)) {
            if let Some(first) = rejections.iter().find(|first| name(first.source).namespace == name(source).namespace)
            {
                let detail = format!(
                    "so many changes in this namespace make the merged value invalid that this one was not \
                         tried; fix {} first",
                    name(first.source)
                );
                rejections.push(Rejection::new(source, Diagnostic::new(first.problem.reason, detail)));
            }
        }
        rejections
    }
}
