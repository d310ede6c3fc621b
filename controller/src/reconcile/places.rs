//! The last verdicts of every MergeTarget, by object, from which the notes on objects are written.

use std::collections::HashMap;

use cmmc_shared::{
    name::{Name, ObjectRef},
    plan::{Plan, Verdict},
    problem::State,
    report::Place,
};

#[derive(Default)]
pub struct Places(HashMap<Name, HashMap<ObjectRef, Vec<Place>>>);

impl Places {
    /// None until the MergeTarget has been planned with this object.
    pub fn get(&self, merge_target: &Name, id: &ObjectRef) -> Option<&[Place]> {
        Some(self.0.get(merge_target)?.get(id)?)
    }

    /// Returns the objects whose places have changed.
    pub fn set(&mut self, merge_target: &Name, verdicts: &[Verdict]) -> Vec<ObjectRef> {
        let mut new: HashMap<_, Vec<_>> = HashMap::with_capacity(verdicts.len());
        for verdict in verdicts {
            new.entry(verdict.object.clone())
                .or_insert_with(|| Vec::with_capacity(1))
                .push(Place::of(merge_target, verdict));
        }
        let mut old = self.0.remove(merge_target).unwrap_or_default();
        let mut changed: Vec<_> = new
            .iter()
            .filter(|(id, places)| old.remove(id).as_ref() != Some(places))
            .map(|(id, _)| id.clone())
            .collect();
        changed.extend(old.into_keys());
        self.0.insert(merge_target.clone(), new);
        changed
    }

    /// Returns the objects that had a place in it.
    pub fn remove(&mut self, merge_target: &Name) -> Vec<ObjectRef> {
        self.0.remove(merge_target).into_iter().flat_map(HashMap::into_keys).collect()
    }

    /// Whether the plan may leave out an object that was in a key. Before the first plan, any may.
    pub fn may_lose_a_source(&self, merge_target: &Name, plan: &Plan) -> bool {
        let Some(known) = self.0.get(merge_target) else { return true };
        let is_in = |state| !matches!(state, State::NoKey | State::Rejected);
        let was_in = |verdict: &&Verdict| {
            let is_its_place = |place: &Place| {
                place.key == verdict.key && place.source_key.as_ref().unwrap_or(&place.key) == &verdict.source_key
            };
            known
                .get(&verdict.object)
                .is_some_and(|places| places.iter().any(|place| is_in(place.state) && is_its_place(place)))
        };
        let staying = plan.verdicts.iter().filter(|verdict| is_in(verdict.state)).filter(was_in).count();
        staying < known.values().flatten().filter(|place| is_in(place.state)).count()
    }
}
