//! Finds the fragments that make the merged value fail, when the failure itself does not show which they are.

use std::{cell::Cell, sync::Arc};

use super::{Decision, Rejection, Source};
use crate::{
    api::Diagnostic,
    format::{Entry, differ},
};

/// All searches of one pass may together try this many bytes, and in any case this many values.
const MAX_BYTES: usize = 8 << 20;
const MIN_TRIES: usize = 64;

/// The entries of each source.
pub type Fragments = Vec<Arc<[Entry]>>;

/// One round of admission, in which any source can be taken back to its last entries.
pub struct Search<'a> {
    pub sources: &'a [Source<'a>],
    pub decisions: &'a [Decision],
    /// How many values the searches of this pass have tried.
    pub tried: &'a Cell<usize>,
}

impl Search<'_> {
    pub fn current(&self) -> Fragments {
        self.decisions.iter().map(|decision| decision.entries.clone()).collect()
    }

    /// The accepted sources. An emptied fragment is not among them, because revoking is never refused.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        let is_suspect = |decision: &Decision| decision.problem.is_none() && !decision.entries.is_empty();
        (0..self.decisions.len()).filter(move |index| is_suspect(&self.decisions[*index]))
    }

    pub fn has_changed(&self, source: usize) -> bool {
        differ(&self.sources[source].last, &self.decisions[source].entries)
    }

    /// The current entries, but with these sources at their last.
    pub fn without(&self, changes: impl IntoIterator<Item = usize>) -> Fragments {
        let mut fragments = self.current();
        for source in changes {
            fragments[source] = self.sources[source].last.clone();
        }
        fragments
    }

    /// Counts one more try, and says whether the budget has room for it.
    pub fn may_try(&self) -> bool {
        let entries = self.decisions.iter().flat_map(|decision| decision.entries.iter());
        let bytes = || entries.map(|entry| entry.weight() + 32).sum::<usize>();
        let tried = self.tried.replace(self.tried.get() + 1);
        tried < MIN_TRIES || tried < MAX_BYTES / (bytes() + 4096)
    }

    /// Starts without the changes of all `groups`, applies those in order and in halves, and blames each with which the
    /// value fails. `failure` gets a value and the first source whose change is new in it.
    pub fn bisect(
        &self,
        groups: &[&[usize]],
        failure: impl Fn(&Fragments, usize) -> Option<Diagnostic>,
    ) -> Vec<Rejection> {
        let mut fragments = self.without(groups.concat());
        let mut groups: Vec<_> = groups.iter().rev().copied().filter(|group| !group.is_empty()).collect();
        let mut rejections = Vec::new();
        while let Some(group) = groups.pop_if(|_| self.may_try()) {
            let mut trial = fragments.clone();
            for source in group {
                trial[*source] = self.decisions[*source].entries.clone();
            }
            match (failure(&trial, group[0]), group) {
                (None, _) => fragments = trial,
                (Some(problem), &[source]) => rejections.push(Rejection { source, problem, loses_kept: false }),
                (Some(_), _) => {
                    let (earlier, later) = group.split_at(group.len() / 2);
                    groups.extend([later, earlier]);
                }
            }
        }
        let untried = groups.concat().into_iter().filter_map(|source| self.blame_untried(source, &rejections));
        let untried: Vec<_> = untried.collect();
        rejections.extend(untried);
        rejections
    }

    /// A namespace that has used up the budget with fragments that fail loses its other changes too. Otherwise one team
    /// could hold the key for all.
    fn blame_untried(&self, source: usize, rejections: &[Rejection]) -> Option<Rejection> {
        let namespace = |source: usize| &self.sources[source].name.namespace;
        let sibling = rejections.iter().find(|rejection| namespace(rejection.source) == namespace(source))?;
        let detail = format_args!(
            "too many changes of this namespace make the merged value fail to try each alone; mend {} first",
            self.sources[sibling.source].name
        );
        self.has_changed(source).then(|| Rejection {
            source,
            problem: Diagnostic::new(sibling.problem.reason, detail),
            loses_kept: false,
        })
    }
}
