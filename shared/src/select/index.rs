//! An index of what selects what, so that a change costs only what it touches.
//!
//! It only narrows a search. The catalog still tests each object or resource that the index gives.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
    sync::Arc,
};

use foldhash::HashMap;

use super::Head;
use crate::api::{Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Operator};

/// A label on one kind of object. Its text is `name=value`, or `name` for any value.
type Term = (Kind, String);

#[derive(Clone, Default)]
pub struct Index {
    /// For each term that some MergeSource asks for, the objects that have it.
    objects: HashMap<Term, BTreeSet<ObjectRef>>,
    /// The namespaces that have had an object.
    namespaces: BTreeSet<Arc<str>>,
    /// Each MergeSource under the terms of one of its requirements.
    selectors: HashMap<Term, BTreeSet<Name>>,
    /// The MergeSources that require no label.
    unlabelled: BTreeSet<Name>,
    /// The MergeSources of each MergeTarget.
    sources: HashMap<Name, BTreeSet<Name>>,
    /// The MergeTargets that name an object, or whose status does.
    claimants: HashMap<ObjectRef, BTreeSet<Name>>,
}

impl Index {
    pub(super) fn namespaces(&self) -> &BTreeSet<Arc<str>> {
        &self.namespaces
    }

    pub(super) fn sources_of(&self, merge_target: &Name) -> BTreeSet<&Name> {
        self.sources.get(merge_target).into_iter().flatten().collect()
    }

    pub(super) fn claimants(&self, id: &ObjectRef) -> BTreeSet<&Name> {
        self.claimants.get(id).into_iter().flatten().collect()
    }

    pub(super) fn sources_selecting(&self, kind: Kind, labels: &LabelSet) -> BTreeSet<&Name> {
        terms_of(kind, labels).filter_map(|term| self.selectors.get(&term)).flatten().chain(&self.unlabelled).collect()
    }

    /// The objects that meet the narrowest requirement of a MergeSource, as one set for each of its terms. None if the
    /// MergeSource requires no label.
    pub(super) fn labelled_for(&self, source: &MergeSource) -> Option<Vec<&BTreeSet<ObjectRef>>> {
        let sets = |terms: Vec<Term>| terms.iter().map(|term| self.objects.get(term)).collect::<Option<Vec<_>>>();
        let requirements = required_terms(source).into_iter().filter_map(sets);
        requirements.min_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>())
    }

    pub(super) fn add_object(&mut self, id: &ObjectRef, head: &Head) {
        self.namespaces.insert(id.name.namespace.clone());
        for term in terms_of(id.kind, &head.labels) {
            if let Some(objects) = self.objects.get_mut(&term) {
                objects.insert(id.clone());
            }
        }
    }

    pub(super) fn remove_object(&mut self, id: &ObjectRef, head: &Head) {
        for term in terms_of(id.kind, &head.labels) {
            if let Some(objects) = self.objects.get_mut(&term) {
                objects.remove(id);
            }
        }
    }

    /// `objects` are those that were added before. They are searched for the terms that are new.
    pub(super) fn add_source(&mut self, source: &MergeSource, objects: &BTreeMap<ObjectRef, Head>) {
        let name = source.name();
        if let Ok(merge_target) = source.merge_target() {
            self.sources.entry(merge_target).or_default().insert(name.clone());
        }
        let requirements = required_terms(source);
        // A label that all MergeSources ask for would not tell them apart.
        let sharers = |terms: &&Vec<Term>| -> usize {
            terms.iter().filter_map(|term| self.selectors.get(term)).map(BTreeSet::len).sum()
        };
        if let Some(rarest) = requirements.iter().min_by_key(sharers) {
            for term in rarest {
                self.selectors.entry(term.clone()).or_default().insert(name.clone());
            }
        } else {
            self.unlabelled.insert(name);
        }

        let mut new_terms = requirements.concat();
        new_terms.retain(|term| !self.objects.contains_key(term));
        if new_terms.is_empty() {
            return;
        }
        self.objects.extend(new_terms.iter().map(|term| (term.clone(), BTreeSet::new())));
        for (id, head) in objects {
            // For a few terms, a look at the labels' text is quicker than adding the object again.
            if new_terms.len() > 4 || new_terms.iter().any(|(_, text)| head.labels.mentions(text)) {
                self.add_object(id, head);
            }
        }
    }

    pub(super) fn remove_source(&mut self, source: &MergeSource) {
        let name = source.name();
        if let Ok(merge_target) = source.merge_target() {
            remove(&mut self.sources, &merge_target, &name);
        }
        for term in required_terms(source).iter().flatten() {
            remove(&mut self.selectors, term, &name);
        }
        self.unlabelled.remove(&name);
    }

    pub(super) fn add_target(&mut self, merge_target: &MergeTarget) {
        for id in claimed_by(merge_target) {
            self.claimants.entry(id).or_default().insert(merge_target.name());
        }
    }

    pub(super) fn remove_target(&mut self, merge_target: &MergeTarget) {
        for id in claimed_by(merge_target) {
            remove(&mut self.claimants, &id, &merge_target.name());
        }
    }
}

fn remove<K: Hash + Eq>(table: &mut HashMap<K, BTreeSet<Name>>, key: &K, name: &Name) {
    let Some(names) = table.get_mut(key) else { return };
    names.remove(name);
    if names.is_empty() {
        table.remove(key);
    }
}

fn claimed_by(merge_target: &MergeTarget) -> impl Iterator<Item = ObjectRef> {
    merge_target.local_target().into_iter().chain(merge_target.local_status_target())
}

/// For each requirement that needs a label to be there: the terms of which an object must have one.
fn required_terms(source: &MergeSource) -> Vec<Vec<Term>> {
    let kind = source.source_kind();
    let mut required = Vec::new();
    for requirement in source.selector().0 {
        let key = requirement.key;
        match requirement.operator {
            Operator::In => {
                required.push(requirement.values.iter().map(|value| (kind, format!("{key}={value}"))).collect());
            }
            Operator::Exists => required.push(vec![(kind, key)]),
            Operator::NotIn | Operator::DoesNotExist => {}
        }
    }
    required
}

fn terms_of(kind: Kind, labels: &LabelSet) -> impl Iterator<Item = Term> {
    labels.iter().flat_map(move |(name, value)| [(kind, name.into()), (kind, format!("{name}={value}"))])
}
