//! The changes of a plan that a validator's verdict can be laid on, and the snapshots that have only some of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    api::{ObjectRef, OnInvalid, Reason, State},
    plan::{Plan, SourceChange},
    reconcile::{View, refusal},
    select::{RefusedFragment, Snapshot, Stage},
};

/// How many sources `Ready` names.
const MAX_NAMES: usize = 5;

/// Fragments that are tried together, by their indices in [`Changes::fragments`].
pub type Unit = Vec<usize>;

pub struct Changes<'a> {
    view: &'a View,
    /// For each changed fragment, the input that keeps its change out of a plan.
    pub fragments: Vec<RefusedFragment>,
    /// Those that have passed together.
    pub accepted: BTreeSet<usize>,
}

impl<'a> Changes<'a> {
    /// A team can always revoke, and a pin is the owner's. So neither is among them, and every trial has both.
    pub fn of(view: &'a View) -> Self {
        let mut changed = BTreeSet::new();
        for change in &view.plan.changes {
            if let Some((object, _)) = &change.source
                && change.changes_target()
                && !change.is_pinned
                && !only_revokes(change)
            {
                changed.insert((object, &change.key));
            }
        }
        // A held key that was deleted is put back with the changes that have waited.
        let verdicts =
            view.plan.verdicts.iter().filter(|verdict| matches!(verdict.state, State::Pending | State::Held));
        let verdicts = verdicts.filter(|verdict| changed.contains(&(&verdict.object, &verdict.key)));
        let mut fragments: Vec<_> =
            verdicts.filter_map(|verdict| refusal::refusal_of(verdict, &view.snapshot)).collect();
        // One fragment can go to several keys.
        let mut seen = BTreeSet::new();
        fragments.retain(|fragment| seen.insert((fragment.object.clone(), fragment.key.clone())));
        Self { view, fragments, accepted: BTreeSet::new() }
    }

    /// An object's keys are first tried together, since one may refer to another.
    pub fn by_object(&self) -> Vec<Unit> {
        let mut units = BTreeMap::<_, Unit>::new();
        for (index, fragment) in self.fragments.iter().enumerate() {
            units.entry(&fragment.object).or_default().push(index);
        }
        units.into_values().collect()
    }

    pub fn namespace(&self, unit: &Unit) -> &Arc<str> {
        &self.fragments[unit[0]].object.name.namespace
    }

    /// It is higher for an object that has changed later.
    pub fn change_order(&self, unit: &Unit) -> Option<u128> {
        let object = &self.fragments[unit[0]].object;
        self.view.snapshot.feeds.iter().find_map(|feed| feed.source(object)).map(|source| source.change_order)
    }

    /// Takes the fragments that `plan` rejects out of the accepted ones, and returns them.
    pub fn take_back_unmerged(&mut self, plan: &Plan) -> Vec<Unit> {
        let rejected = plan.verdicts.iter().filter(|verdict| verdict.problem.is_some());
        let rejected: BTreeSet<_> = rejected.map(|verdict| (&verdict.object, &verdict.source_key)).collect();
        let is_rejected =
            |index: &usize| rejected.contains(&(&self.fragments[*index].object, &self.fragments[*index].key));
        self.accepted.extract_if(.., is_rejected).map(|index| vec![index]).collect()
    }

    /// After so many, the controller writes what has passed before it looks for further faults.
    pub fn trials_for_one_fault(&self) -> u32 {
        self.fragments.len().max(1).ilog2() + 4
    }

    /// With only the accepted changes and these.
    pub fn snapshot_with(&self, applied: &[usize]) -> Snapshot {
        let mut left_out: BTreeSet<_> = (0..self.fragments.len()).collect();
        for index in self.accepted.iter().chain(applied) {
            left_out.remove(index);
        }
        let mut snapshot = self.view.snapshot.clone();
        snapshot.refused_fragments.extend(left_out.into_iter().map(|index| self.fragments[index].clone()));
        // A key that has enough sources would otherwise be held in a trial that leaves the new ones out.
        if !self.view.plan.problems.iter().any(|problem| problem.reason == Reason::MinSources) {
            for settings in Arc::make_mut(&mut snapshot.merge_target).spec.data.values_mut() {
                settings.min_sources = 0;
            }
        }
        snapshot
    }
}

fn only_revokes(change: &SourceChange) -> bool {
    matches!(change.counts(), (0, 1..))
}

/// Whether some changes may be written while others wait. A source that waits keeps only what the target has of it, so
/// no entry may be missing there, and none may be on its way from one source to another.
pub fn may_write_in_parts(view: &View) -> bool {
    // Under `Hold`, a fault among the untried changes would have stopped those that are written.
    if view.snapshot.merge_target.spec.data.values().any(|settings| settings.on_invalid() == OnInvalid::Hold) {
        return false;
    }
    let mut leaving = BTreeSet::<&u64>::new();
    let mut arriving = BTreeSet::new();
    for change in &view.plan.changes {
        let before: BTreeSet<_> = change.before.written.iter().collect();
        let after: BTreeSet<_> = change.after.written.iter().collect();
        leaving.extend(before.difference(&after).copied());
        arriving.extend(after.difference(&before).copied());
    }
    has_all_entries(view) && leaving.is_disjoint(&arriving)
}

fn has_all_entries(view: &View) -> bool {
    !view.is_first_merge() && !view.plan.keys.values().any(|key| key.undoes)
}

/// The snapshot in which the objects that lose entries and gain none wait. None if there is none, or if that is not safe.
pub fn without_revocations(view: &View) -> Option<Snapshot> {
    let revoking = view.plan.changes.iter().filter(|change| only_revokes(change) && !change.is_pinned);
    let objects = revoking.filter_map(|change| change.source.as_ref()).map(|(object, _)| object).collect();
    let mut snapshot = view.snapshot.clone();
    leave_waiting(&mut snapshot, &objects);
    (has_all_entries(view) && snapshot.waiting().len() > view.plan.waiting.len()).then_some(snapshot)
}

/// Makes these objects keep what they have in the target.
pub fn leave_waiting(snapshot: &mut Snapshot, objects: &BTreeSet<&ObjectRef>) {
    for source in snapshot.feeds.iter_mut().flat_map(|feed| &mut feed.sources) {
        if objects.contains(&source.id) && source.excluded.is_none() && source.data().is_some() {
            source.stage = Stage::Waiting(None);
        }
    }
}

/// A sentence that names the sources whose entries the plan removes. It is empty if there are none.
pub fn revocations(view: &View) -> String {
    let mut names = BTreeSet::new();
    for change in view.plan.changes.iter().filter(|change| only_revokes(change)) {
        let gone = || "a source that is gone".to_owned();
        names.insert(change.source.as_ref().map_or_else(gone, |(object, _)| object.name.to_string()));
    }
    if names.is_empty() {
        return String::new();
    }
    let more = if names.len() > MAX_NAMES { " and others" } else { "" };
    let names: Vec<_> = names.into_iter().take(MAX_NAMES).collect();
    format!(". It removes entries of {}{more}, which the rest may still refer to", names.join(", "))
}
