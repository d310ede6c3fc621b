//! When a plan that removes entries from the target may be written.
//!
//! Each kind has its own watch. If one lags, a new selector meets old labels, and a source only seems to be gone. So
//! **an entry that may only seem to be gone is removed once the watches have caught up, and a second plan removes it
//! too.** That covers a source that would have no entries left in a key and, where sources come from several watches,
//! every single entry. Any other revoked entry is removed at once.
//!
//! A steady stream of changes makes every plan differ from the one before, and must not keep them all from being
//! written. The other cases of [`RemovalCheck::next`] are there for that.

use std::collections::BTreeSet;

use super::{Validation, View};
use crate::{
    api::ObjectRef,
    plan::LeavingSource,
    select::{Snapshot, may_have_moved_unrecorded},
};

/// How many rounds a stream of edits, or of new selectors, may delay a write.
const MAX_ROUNDS: usize = 5;

/// The state of the check within one reconcile.
#[derive(Default)]
pub struct RemovalCheck {
    specs: Specs,
    /// How often the watches have caught up.
    catch_ups: usize,
    /// How many plans in a row have repeated every removal of the plan before them.
    repeats: usize,
}

/// The specs of the MergeTarget and of its MergeSources, which have the selectors.
#[derive(Clone, Copy, Default, PartialEq)]
enum Specs {
    #[default]
    MayBeChanging,
    /// The last two plans that were compared had the same specs.
    Steady,
}

/// Why a lagging watch could have made a plan wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Risk {
    Removal,
    /// The plan cannot be written, because the validator is still judging an earlier one. That one's removals were
    /// confirmed before it went to the validator, and this one's will be.
    RemovalThatWaits,
    /// There is no status or no ledger, so nothing shows what the plan leaves out.
    NoRecord,
    /// A new selector can bring back an object that is long gone.
    NewSelector,
}

/// How a plan differs from the previous one, after which the watches caught up.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    previous: Previous,
    removals: SetChange,
    specs: SetChange,
    /// An entry that moves back and forth between two watches can be missed by both plans, unless no source changed.
    /// A first merge has no removals to compare, so there a source that has left may have met a selector that is old.
    may_miss_a_move: bool,
}

/// What the previous plan removes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Previous {
    RemovesNothing,
    Removes,
    /// `adopt` has just handed entries over, and the plan may have seen fragments from before that.
    FollowsAdopt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SetChange {
    Same,
    Fewer,
    More,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    UseThisPlan(Cause),
    UsePreviousPlan(Cause),
    /// Wait for the watches, and plan again.
    CatchUp(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    NoRisk,
    OnlyReported,
    Unconfirmed(Risk),
    /// Both plans make each of its removals, and the watches had caught up for its selectors.
    Confirmed,
    EntryMayBeMoving,
    MayPredateAdopt,
    /// The watches had caught up for these selectors before the previous plan was made.
    SpecsAreSteady,
    /// Selectors keep changing, and no removal has been taken back in [`MAX_ROUNDS`] plans.
    WaitedLongEnough,
}

impl RemovalCheck {
    /// Decides what to do with a new plan. The first plan of a reconcile has no comparison.
    pub fn next(&mut self, risk: Option<Risk>, comparison: Option<Comparison>) -> Action {
        if risk == Some(Risk::RemovalThatWaits) {
            return Action::UseThisPlan(Cause::OnlyReported);
        }
        if let Some(comparison) = comparison {
            self.catch_ups += 1;
            if comparison.may_miss_a_move && self.catch_ups < MAX_ROUNDS {
                return Action::CatchUp(Cause::EntryMayBeMoving);
            }
        }
        let Some(risk) = risk else { return Action::UseThisPlan(Cause::NoRisk) };
        let Some(Comparison { previous, removals, specs, .. }) = comparison else {
            return Action::CatchUp(Cause::Unconfirmed(risk));
        };
        // The watches have only caught up for the selectors that the previous plan had.
        if !specs.adds() && !removals.adds() {
            return Action::UseThisPlan(Cause::Confirmed);
        }
        if risk != Risk::Removal && self.repeats >= MAX_ROUNDS {
            return Action::UseThisPlan(Cause::WaitedLongEnough);
        }

        // This plan is not confirmed, but it may confirm the previous one.
        self.repeats = if removals.drops() { 0 } else { self.repeats + 1 };
        let specs_before = self.specs;
        self.specs = if specs == SetChange::Same { Specs::Steady } else { Specs::MayBeChanging };
        match previous {
            Previous::RemovesNothing => Action::CatchUp(Cause::Unconfirmed(risk)),
            _ if self.repeats >= MAX_ROUNDS => Action::UsePreviousPlan(Cause::WaitedLongEnough),
            Previous::FollowsAdopt => Action::CatchUp(Cause::MayPredateAdopt),
            Previous::Removes if !specs.adds() && !removals.drops() => Action::UsePreviousPlan(Cause::Confirmed),
            Previous::Removes if specs_before == Specs::Steady && self.specs == Specs::Steady => {
                Action::UsePreviousPlan(Cause::SpecsAreSteady)
            }
            Previous::Removes => Action::CatchUp(Cause::Unconfirmed(risk)),
        }
    }
}

impl Risk {
    pub fn of(view: &View, is_reselected: bool, validation: &Validation) -> Option<Self> {
        let merge_target = &view.snapshot.merge_target;
        // Without a ledger, the MergeTarget may have merged before, or an entry may be between two watches.
        let misses_ledger = view.is_first_merge()
            && (merge_target.metadata.generation > Some(1) || view.snapshot.has_several_watches());
        if !removals(view).is_empty() {
            // An adoption is recorded even if its plan is not written.
            let waits = view.plan.handed_over.is_empty() && validation.waits_for_batch(view);
            Some(if waits { Self::RemovalThatWaits } else { Self::Removal })
        } else if misses_ledger || may_have_moved_unrecorded(merge_target) {
            Some(Self::NoRecord)
        } else if is_reselected && view.merges() {
            Some(Self::NewSelector)
        } else {
            None
        }
    }
}

impl Comparison {
    pub fn of(old: &View, new: &View) -> Self {
        let old_removals = removals(old);
        let previous = if old_removals.is_empty() {
            Previous::RemovesNothing
        } else if old_removals.iter().any(LeavingSource::is_handed_over) {
            Previous::FollowsAdopt
        } else {
            Previous::Removes
        };
        let sources = || SetChange::between(&versions(&old.snapshot), &versions(&new.snapshot));
        let may_miss_a_move = if new.is_first_merge() && new.snapshot.has_several_watches() {
            sources() != SetChange::Same
        } else if new.is_first_merge() {
            SetChange::between(&objects(&old.snapshot), &objects(&new.snapshot)).drops()
        } else {
            !new.plan.leaving_entries.is_empty() && sources().adds()
        };
        Self {
            previous,
            removals: SetChange::between(&old_removals, &removals(new)),
            specs: SetChange::between(&generations(&old.snapshot), &generations(&new.snapshot)),
            may_miss_a_move,
        }
    }
}

impl SetChange {
    fn between<T: Ord>(old: &BTreeSet<T>, new: &BTreeSet<T>) -> Self {
        match (new.is_subset(old), old.is_subset(new)) {
            (true, true) => Self::Same,
            (true, false) => Self::Fewer,
            (false, true) => Self::More,
            (false, false) => Self::Other,
        }
    }

    fn adds(self) -> bool {
        matches!(self, Self::More | Self::Other)
    }

    fn drops(self) -> bool {
        matches!(self, Self::Fewer | Self::Other)
    }
}

/// What the plan removes, as far as a lagging watch could be the cause.
fn removals(view: &View) -> BTreeSet<LeavingSource> {
    if view.merges() { &view.plan.departures | &view.plan.leaving_entries } else { BTreeSet::new() }
}

fn objects(snapshot: &Snapshot) -> BTreeSet<&ObjectRef> {
    versions(snapshot).into_iter().map(|(id, _)| id).collect()
}

/// Each source with its resourceVersion.
fn versions(snapshot: &Snapshot) -> BTreeSet<(&ObjectRef, &str)> {
    snapshot.sources().map(|source| (&source.id, &*source.version)).collect()
}

/// The UID and the generation of the MergeTarget and of each MergeSource.
fn generations(snapshot: &Snapshot) -> BTreeSet<(Option<&str>, Option<i64>)> {
    let merge_sources = snapshot.feeds.iter().map(|feed| &feed.merge_source.metadata);
    let all = merge_sources.chain([&snapshot.merge_target.metadata]);
    all.map(|metadata| (metadata.uid.as_deref(), metadata.generation)).collect()
}

#[cfg(test)]
#[allow(clippy::enum_glob_use, reason = "each case of the table fits on a line")]
mod tests {
    use super::{Action::*, Cause::*, Previous::*, Risk::*, SetChange::*, *};

    const WAIT: Action = CatchUp(Unconfirmed(Removal));

    fn plan(previous: Previous, removals: SetChange, specs: SetChange) -> Comparison {
        Comparison { previous, removals, specs, may_miss_a_move: false }
    }

    #[test]
    fn a_first_plan_is_used_only_if_it_has_no_risk_or_cannot_be_written() {
        assert_eq!(RemovalCheck::default().next(None, None), UseThisPlan(NoRisk));
        assert_eq!(RemovalCheck::default().next(Some(RemovalThatWaits), None), UseThisPlan(OnlyReported));
        for risk in [Removal, NoRecord, NewSelector] {
            assert_eq!(RemovalCheck::default().next(Some(risk), None), CatchUp(Unconfirmed(risk)));
        }
    }

    #[test]
    fn later_plans_confirm_a_removal_or_take_it_back() {
        let moving = Comparison { may_miss_a_move: true, ..plan(Removes, Same, Same) };
        let reselected = plan(Removes, Same, Other);
        let churning = plan(Removes, Other, Same);
        // Each case has the risk of every plan after the first, those plans, and the action for the last of them.
        let removal = Some(Removal);
        let cases = [
            ("the source is still gone", removal, vec![plan(Removes, Same, Same)], UseThisPlan(Confirmed)),
            ("it is back", None, vec![plan(Removes, Fewer, Same)], UseThisPlan(NoRisk)),
            ("one of two is back", removal, vec![plan(Removes, Fewer, Same)], UseThisPlan(Confirmed)),
            ("a MergeSource has gone", removal, vec![plan(Removes, Same, Fewer)], UseThisPlan(Confirmed)),
            ("another source has gone too", removal, vec![plan(Removes, More, Same)], UsePreviousPlan(Confirmed)),
            ("only the second plan removes", removal, vec![plan(RemovesNothing, More, Same)], WAIT),
            ("another has gone instead", removal, vec![churning], WAIT),
            ("others keep going instead", removal, vec![churning; 2], UsePreviousPlan(SpecsAreSteady)),
            ("a selector changes in between", removal, vec![churning, reselected, churning], WAIT),
            ("a selector has changed", removal, vec![reselected; 4], WAIT),
            ("selectors keep changing", removal, vec![reselected; 5], UsePreviousPlan(WaitedLongEnough)),
            ("they keep removing others", removal, vec![plan(Removes, Other, Other); 20], WAIT),
            ("a source was edited", removal, vec![moving; 4], CatchUp(EntryMayBeMoving)),
            ("it was edited, with no risk", None, vec![moving], CatchUp(EntryMayBeMoving)),
            ("sources keep being edited", removal, vec![moving; 5], UseThisPlan(Confirmed)),
            ("adopt has run", removal, vec![plan(FollowsAdopt, Same, Same)], UseThisPlan(Confirmed)),
            ("more goes after adopt", removal, vec![plan(FollowsAdopt, More, Same); 4], CatchUp(MayPredateAdopt)),
            ("ever more goes", removal, vec![plan(FollowsAdopt, More, Same); 5], UsePreviousPlan(WaitedLongEnough)),
            ("there is no ledger", Some(NoRecord), vec![plan(RemovesNothing, Same, Same)], UseThisPlan(Confirmed)),
            (
                "selectors keep changing, and remove nothing",
                Some(NewSelector),
                vec![plan(RemovesNothing, Same, Other); 6],
                UseThisPlan(WaitedLongEnough),
            ),
        ];
        for (case, risk, plans, expected) in cases {
            let mut check = RemovalCheck::default();
            let mut action = check.next(removal, None);
            for comparison in plans {
                assert!(matches!(action, CatchUp(_)), "{case}: {action:?} came too early");
                action = check.next(risk, Some(comparison));
            }
            assert_eq!(action, expected, "{case}");
        }
    }
}
