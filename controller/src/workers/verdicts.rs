//! The last verdicts of every MergeTarget, by object, from which the annotations on sources are written.

use cmmc_shared::{
    api::{Name, ObjectRef},
    reconcile::View,
    report::NoteItem,
};
use foldhash::{HashMap, HashMapExt as _};

#[derive(Default)]
pub struct Verdicts(HashMap<Name, HashMap<ObjectRef, Vec<NoteItem>>>);

impl Verdicts {
    /// None until the MergeTarget has been planned with this object.
    pub fn get(&self, merge_target: &Name, id: &ObjectRef) -> Option<&[NoteItem]> {
        Some(self.0.get(merge_target)?.get(id)?)
    }

    /// The objects of the MergeTarget's last plan.
    pub fn objects(&self, merge_target: &Name) -> impl Iterator<Item = &ObjectRef> {
        self.0.get(merge_target).into_iter().flat_map(HashMap::keys)
    }

    /// Returns the objects whose places have changed.
    pub fn set(&mut self, merge_target: &Name, View { snapshot, plan }: &View) -> Vec<ObjectRef> {
        let verdicts = &plan.verdicts;
        let marks: HashMap<_, _> =
            snapshot.sources().filter_map(|source| Some((&source.id, source.edit_mark()?))).collect();
        let mut new: HashMap<_, Vec<_>> = HashMap::with_capacity(verdicts.len());
        for verdict in verdicts {
            new.entry(verdict.object.clone()).or_insert_with(|| Vec::with_capacity(1)).push(NoteItem::of(
                merge_target,
                verdict,
                marks.get(&verdict.object).copied(),
            ));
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
}
