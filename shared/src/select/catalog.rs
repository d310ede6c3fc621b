//! All that is known about a cluster without fetching any object's data.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Feed, Head, Index, Policy, Snapshot};
use crate::api::{Diagnostic, Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, label};

#[derive(Clone, Default)]
pub struct Catalog {
    pub merge_targets: BTreeMap<Name, Arc<MergeTarget>>,
    pub merge_sources: BTreeMap<Name, Arc<MergeSource>>,
    pub objects: BTreeMap<ObjectRef, Head>,
    /// The labels of the namespaces that are known.
    pub namespaces: BTreeMap<Arc<str>, LabelSet>,
    pub policy: Policy,
    /// The watched namespaces that cannot be listed now, each with the cause. What is known of them may be old.
    pub unlisted: BTreeMap<Arc<str>, Diagnostic>,
    /// Without one, each question looks through everything. With one, make all changes through the `set_` methods.
    pub index: Option<Box<Index>>,
}

impl Catalog {
    /// The inputs of a MergeTarget's next plan. Nothing is fetched yet.
    pub fn snapshot(&self, merge_target: &Arc<MergeTarget>) -> Snapshot {
        Snapshot::select(self, merge_target)
    }

    /// The objects that a MergeSource selects. Nothing is fetched yet.
    pub fn feed(&self, merge_source: &Arc<MergeSource>) -> Feed {
        Feed::select(self, merge_source, self.objects_for(merge_source))
    }

    /// Whether a MergeSource selects an object. None if that depends on the labels of a namespace that is not known.
    pub fn selects(&self, merge_source: &MergeSource, id: &ObjectRef, labels: &LabelSet) -> Option<bool> {
        let spec = &merge_source.spec;
        if spec.undecodable.is_some()
            || id.kind != merge_source.source_kind()
            || !merge_source.selects(labels)
            || labels.get(label::CONTRACT).is_some()
            || labels.get(label::VALIDATOR).is_some()
        {
            Some(false)
        } else if spec.namespace_selector.is_empty() && spec.namespace_selector_expressions.is_empty() {
            Some(true)
        } else {
            self.namespaces.get(&id.name.namespace).map(|labels| merge_source.selects_namespace(labels))
        }
    }

    /// The MergeTarget that a MergeSource names, if it exists.
    pub fn merge_target_of(&self, merge_source: &MergeSource) -> Option<&Arc<MergeTarget>> {
        self.merge_targets.get(&merge_source.merge_target().ok()?)
    }

    /// The MergeSources that are not being deleted.
    pub fn active_sources(&self) -> impl Iterator<Item = &Arc<MergeSource>> {
        self.merge_sources.values().filter(|source| source.is_active())
    }

    /// Those of them that name this MergeTarget, in merge order.
    pub fn sources_of(&self, merge_target: &Name) -> Vec<&Arc<MergeSource>> {
        let candidates = self.index.as_ref().map(|index| index.sources_of(merge_target));
        let mut sources = named_or_all(&self.merge_sources, candidates);
        sources.retain(|source| source.is_active() && source.merge_target().is_ok_and(|name| name == *merge_target));
        sources.sort_by_key(|source| source.spec.order);
        sources
    }

    /// Those of them whose selector takes these labels in some namespace, sorted by name.
    pub fn sources_selecting(&self, kind: Kind, labels: &LabelSet) -> Vec<&Arc<MergeSource>> {
        let candidates = self.index.as_ref().map(|index| index.sources_selecting(kind, labels));
        let mut sources = named_or_all(&self.merge_sources, candidates);
        sources.retain(|source| source.is_active() && source.source_kind() == kind && source.selects(labels));
        sources
    }

    /// The MergeTargets that name this object, or whose status does, sorted by name.
    pub fn claimants<'a>(&'a self, id: &'a ObjectRef) -> impl Iterator<Item = &'a Arc<MergeTarget>> {
        let candidates = self.index.as_ref().map(|index| index.claimants(id));
        named_or_all(&self.merge_targets, candidates).into_iter().filter(move |merge_target| {
            merge_target.local_target().as_ref() == Some(id) || merge_target.local_status_target().as_ref() == Some(id)
        })
    }

    pub fn objects_in<'a>(&'a self, kind: Kind, namespace: &'a str) -> impl Iterator<Item = (&'a ObjectRef, &'a Head)> {
        let from = self.objects.range(ObjectRef { kind, name: Name::new(namespace, "") }..);
        from.take_while(move |(id, _)| id.kind == kind && *id.name.namespace == *namespace)
    }

    /// The objects that a MergeSource may select, in order. The caller still has to test each.
    pub fn objects_for<'a>(
        &'a self,
        source: &'a MergeSource,
    ) -> Box<dyn Iterator<Item = (&'a ObjectRef, &'a Head)> + 'a> {
        let Some(index) = &self.index else { return Box::new(self.objects.iter()) };
        let labelled = index.labelled_for(source);
        let count = labelled.as_ref().map_or(usize::MAX, |sets| sets.iter().map(|set| set.len()).sum());
        // Many MergeSources may share a label, and differ only in their namespaces.
        if !source.namespace_selector().is_empty() && count > index.namespaces().len() {
            let may_select =
                |name: &&Arc<str>| self.namespaces.get(*name).is_none_or(|labels| source.selects_namespace(labels));
            let namespaces = index.namespaces().iter().filter(may_select);
            return Box::new(namespaces.flat_map(|namespace| self.objects_in(source.source_kind(), namespace)));
        }
        match labelled {
            // With more than that, looking each up costs more than passing over all.
            Some(sets) if count <= self.objects.len() / 8 => {
                let ids: BTreeSet<_> = sets.into_iter().flatten().collect();
                Box::new(ids.into_iter().filter_map(|id| self.objects.get_key_value(id)))
            }
            _ => Box::new(self.objects.iter()),
        }
    }

    /// Builds the index anew, which also drops the labels that nothing asks for any more.
    pub fn reindex(&mut self) {
        let mut index = Box::<Index>::default();
        for source in self.merge_sources.values() {
            index.add_source(source, &BTreeMap::new());
        }
        for merge_target in self.merge_targets.values() {
            index.add_target(merge_target);
        }
        for (id, head) in &self.objects {
            index.add_object(id, head);
        }
        self.index = Some(index);
    }

    /// Inserts or removes an object, and returns what was there.
    pub fn set_object(&mut self, id: &ObjectRef, new: Option<Head>) -> Option<Head> {
        let old = set(&mut self.objects, id, new);
        let new = self.objects.get(id);
        if let Some(index) = &mut self.index
            && old.as_ref().map(|head| &head.labels) != new.map(|head| &head.labels)
        {
            if let Some(old) = &old {
                index.remove_object(id, old);
            }
            if let Some(new) = new {
                index.add_object(id, new);
            }
        }
        old
    }

    /// Inserts or removes a MergeSource, and returns what was there.
    pub fn set_merge_source(&mut self, name: &Name, new: Option<Arc<MergeSource>>) -> Option<Arc<MergeSource>> {
        let old = set(&mut self.merge_sources, name, new);
        let new = self.merge_sources.get(name);
        if let Some(index) = &mut self.index
            && old.as_ref().map(|source| &source.spec) != new.map(|source| &source.spec)
        {
            if let Some(old) = &old {
                index.remove_source(old);
            }
            if let Some(new) = new {
                index.add_source(new, &self.objects);
            }
        }
        old
    }

    /// Inserts or removes a MergeTarget, and returns what was there.
    pub fn set_merge_target(&mut self, name: &Name, new: Option<Arc<MergeTarget>>) -> Option<Arc<MergeTarget>> {
        let old = set(&mut self.merge_targets, name, new);
        if let Some(index) = &mut self.index {
            if let Some(old) = &old {
                index.remove_target(old);
            }
            if let Some(new) = self.merge_targets.get(name) {
                index.add_target(new);
            }
        }
        old
    }
}

fn set<K: Ord + Clone, V>(map: &mut BTreeMap<K, V>, key: &K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    }
}

fn named_or_all<'a, T>(all: &'a BTreeMap<Name, T>, names: Option<BTreeSet<&Name>>) -> Vec<&'a T> {
    match names {
        Some(names) => names.into_iter().filter_map(|name| all.get(name)).collect(),
        None => all.values().collect(),
    }
}
