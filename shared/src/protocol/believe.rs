//! Whether to believe a plan that takes something out of the target.
//!
//! Each kind has its own watch. If one lags, a new selector meets old labels, and sources only seem to be gone. So such
//! a plan is made again after the watches have caught up, and the two are compared. A steady stream of changes makes
//! every plan differ from the last, and must not keep them all from being written.

use std::collections::BTreeSet;

use super::View;
use crate::{plan::Departure, select::Snapshot};

#[derive(Default)]
pub struct Doubted {
    /// The plan after which the watches last caught up.
    last: Option<View>,
    /// Whether the plan before that one had the same MergeTarget and MergeSources.
    was_steady: bool,
}

impl Doubted {
    /// The plan to go on with, or else the one to catch up for.
    pub fn weigh(&mut self, view: View) -> Result<View, &View> {
        let now = doubts(&view);
        let Some(last) = self.last.take().filter(|_| !now.is_empty()) else {
            return if now.is_empty() { Ok(view) } else { Err(self.last.insert(view)) };
        };
        let before = doubts(&last);
        if now.is_subset(&before) {
            return Ok(view);
        }
        let [old, new] = [&last, &view].map(|view| versions(&view.snapshot));
        let is_steady = old == new;
        // Either all that the last plan took out is still gone, or its objects were newer than any selector.
        if (before.is_subset(&now) && old[0] == new[0]) || (is_steady && self.was_steady) {
            return Ok(last);
        }
        self.was_steady = is_steady;
        Err(self.last.insert(view))
    }
}

/// What the plan takes out, as far as a watch that lags could be the cause.
fn doubts(view: &View) -> BTreeSet<Departure> {
    let plan = &view.plan;
    if plan.releasing || !view.writes() { BTreeSet::new() } else { &plan.departures | &plan.removals }
}

/// Those of the MergeTarget's spec, and then of each MergeSource's.
fn versions(snapshot: &Snapshot) -> Vec<(Option<String>, Option<i64>)> {
    let sources = snapshot.feeds.iter().map(|feed| &feed.merge_source.metadata);
    [&snapshot.merge_target.metadata].into_iter().chain(sources).map(|it| (it.uid.clone(), it.generation)).collect()
}
