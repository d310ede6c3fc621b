//! Whether to believe a plan that takes something out of the target.
//!
//! Each kind has its own watch. If one lags, a new selector meets old labels, and sources only seem to be gone. So such
//! a plan is made again after the watches have caught up, and the two are compared. A steady stream of changes makes
//! every plan differ from the last, and must not keep them all from being written.

use std::collections::{BTreeMap, BTreeSet};

use super::View;
use crate::{
    api::ObjectRef,
    plan::LeavingSource,
    select::{Snapshot, may_have_moved_unrecorded},
};

/// After so many rounds in which the same sources stay gone, selectors that keep changing no longer delay that.
const MAX_ROUNDS: usize = 5;

#[derive(Default)]
pub struct RemovalCheck {
    /// The plan after which the watches last caught up.
    last: Option<View>,
    /// Whether the plan before that one had the same MergeTarget and MergeSources.
    was_steady: bool,
    /// How many plans in a row have taken out all that the one before them did.
    rounds: usize,
    /// How often the watches have caught up.
    tries: usize,
}

impl RemovalCheck {
    /// The plan to go on with, or else the one to catch up for.
    pub fn weigh(&mut self, view: View, is_reselected: bool) -> Result<View, &View> {
        let now = doubts(&view);
        // A new selector can also bring back an object that is long gone, if its watch lags.
        let is_sure =
            now.is_empty() && !has_no_record(&view) && !(is_reselected && view.writes() && !view.plan.releasing);
        let Some(last) = self.last.take() else {
            return if is_sure { Ok(view) } else { Err(self.last.insert(view)) };
        };
        self.tries += 1;
        // An entry that moves to and fro between two watches can be missed by both plans, unless nothing has moved.
        let may_miss_a_move = if view.is_first_merge() && has_several_watches(&view.snapshot) {
            has_edits(&last, &view) || has_edits(&view, &last)
        } else {
            !view.plan.removals.is_empty() && has_edits(&last, &view)
        };
        if may_miss_a_move && self.tries < MAX_ROUNDS {
            return Err(self.last.insert(view));
        }
        let before = doubts(&last);
        let [old, new] = [&last, &view].map(|view| generations(&view.snapshot));
        // The watches have only caught up for the selectors that there were.
        let is_covered = new.iter().all(|(uid, generation)| old.get(uid) == Some(generation));
        if is_sure || (now.is_empty() && self.rounds >= MAX_ROUNDS) || (is_covered && now.is_subset(&before)) {
            return Ok(view);
        }
        self.rounds = if before.is_subset(&now) { self.rounds + 1 } else { 0 };
        // Either all that the last plan took out is still gone, or its objects were newer than any selector.
        let is_still_gone = self.rounds >= if is_covered { 1 } else { MAX_ROUNDS };
        let is_steady = old == new && self.was_steady;
        // The last plan may have seen fragments from before `adopt`, and would bring those back.
        let is_outdated = before.iter().any(LeavingSource::is_handed_over) && self.rounds < MAX_ROUNDS;
        if !before.is_empty() && !is_outdated && (is_still_gone || is_steady) {
            return Ok(last);
        }
        self.was_steady = old == new;
        Err(self.last.insert(view))
    }
}

/// Whether no status or no ledger can show what is left out, where the MergeTarget may have merged before or an entry
/// may be on its way from one watch to another.
fn has_no_record(view: &View) -> bool {
    let merge_target = &view.snapshot.merge_target;
    may_have_moved_unrecorded(merge_target)
        || (view.is_first_merge()
            && (merge_target.metadata.generation > Some(1) || has_several_watches(&view.snapshot)))
}

/// Whether the sources come from watches of which one can lag behind another.
fn has_several_watches(snapshot: &Snapshot) -> bool {
    let kinds: BTreeSet<_> = snapshot.feeds.iter().map(|feed| feed.merge_source.source_kind()).collect();
    snapshot.policy.namespaces.is_some() || kinds.len() > 1
}

/// Whether `new` has a version of a source that `old` has not.
fn has_edits(old: &View, new: &View) -> bool {
    fn versions(view: &View) -> impl Iterator<Item = (&ObjectRef, &str)> {
        view.snapshot.feeds.iter().flat_map(|feed| &feed.members).map(|member| (&member.id, &*member.version))
    }
    let known: BTreeSet<_> = versions(old).collect();
    versions(new).any(|version| !known.contains(&version))
}

/// What the plan takes out, as far as a watch that lags could be the cause.
fn doubts(view: &View) -> BTreeSet<LeavingSource> {
    let plan = &view.plan;
    if plan.releasing || !view.writes() { BTreeSet::new() } else { &plan.departures | &plan.removals }
}

/// Those of the MergeTarget and of each MergeSource, by UID.
fn generations(snapshot: &Snapshot) -> BTreeMap<Option<String>, Option<i64>> {
    let sources = snapshot.feeds.iter().map(|feed| &feed.merge_source.metadata);
    [&snapshot.merge_target.metadata].into_iter().chain(sources).map(|it| (it.uid.clone(), it.generation)).collect()
}
