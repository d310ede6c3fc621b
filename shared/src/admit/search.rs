//! Finds the fragments that make the merged value fail, when the failure itself does not show which they are.

use std::{cell::Cell, rc::Rc};

use super::{Blame, Source, Standing};
use crate::{
    entry::{Entry, differ},
    problem::Fault,
};

/// All searches of one pass may together try this many bytes, and in any case this many values.
const MAX_BYTES: usize = 8 << 20;
const MIN_TRIES: usize = 64;

/// The entries of each source.
pub type Fragments = Vec<Rc<[Entry]>>;

/// One round of admission, in which any source can be taken back to its last entries.
pub struct Search<'a> {
    pub sources: &'a [Source<'a>],
    pub standings: &'a [Standing],
    /// How many values the searches of this pass have tried.
    pub tried: &'a Cell<usize>,
}

impl Search<'_> {
    pub fn current(&self) -> Fragments {
        self.standings.iter().map(|standing| standing.entries.clone()).collect()
    }

    /// The accepted sources. An emptied fragment is not among them, because revoking is never refused.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        let is_suspect = |standing: &Standing| standing.fault.is_none() && !standing.entries.is_empty();
        (0..self.standings.len()).filter(move |index| is_suspect(&self.standings[*index]))
    }

    pub fn has_changed(&self, source: usize) -> bool {
        differ(&self.sources[source].last, &self.standings[source].entries)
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
        let entries = self.standings.iter().flat_map(|standing| standing.entries.iter());
        let bytes = || entries.map(|entry| entry.weight() + 32).sum::<usize>();
        let tried = self.tried.replace(self.tried.get() + 1);
        tried < MIN_TRIES || tried < MAX_BYTES / (bytes() + 4096)
    }

    /// Starts without the changes of all `groups`, applies those in order and in halves, and blames each with which the
    /// value fails. `failure` gets a value and the first source whose change is new in it.
    pub fn bisect(&self, groups: &[&[usize]], failure: impl Fn(&Fragments, usize) -> Option<Fault>) -> Vec<Blame> {
        let mut fragments = self.without(groups.concat());
        let mut groups: Vec<_> = groups.iter().rev().copied().filter(|group| !group.is_empty()).collect();
        let mut blames = Vec::new();
        while let Some(group) = groups.pop_if(|_| self.may_try()) {
            let mut trial = fragments.clone();
            for source in group {
                trial[*source] = self.standings[*source].entries.clone();
            }
            match (failure(&trial, group[0]), group) {
                (None, _) => fragments = trial,
                (Some(fault), &[source]) => blames.push(Blame { source, fault, loses_kept: false }),
                (Some(_), _) => {
                    let (earlier, later) = group.split_at(group.len() / 2);
                    groups.extend([later, earlier]);
                }
            }
        }
        let untried = groups.concat().into_iter().filter_map(|source| self.blame_untried(source, &blames));
        let untried: Vec<_> = untried.collect();
        blames.extend(untried);
        blames
    }

    /// A namespace that has used up the budget with fragments that fail loses its other changes too. Otherwise one team
    /// could hold the key for all.
    fn blame_untried(&self, source: usize, blames: &[Blame]) -> Option<Blame> {
        let namespace = |source: usize| &self.sources[source].name.namespace;
        let sibling = blames.iter().find(|blame| namespace(blame.source) == namespace(source))?;
        let detail = format_args!(
            "too many changes of this namespace make the merged value fail to try each alone; mend {} first",
            self.sources[sibling.source].name
        );
        self.has_changed(source).then(|| Blame {
            source,
            fault: Fault::new(sibling.fault.reason, detail),
            loses_kept: false,
        })
    }
}
