//! What selects what, so that a change costs what it touches. A catalog without an index looks through everything.
//!
//! An index only narrows: whoever asks still tests each object or resource that it gives.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map},
    hash::Hash,
    sync::Arc,
};

use foldhash::HashMap;

use super::{Catalog, Head};
use crate::api::{Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Operator, Requirement};

/// A label with its value, or with any. Its text is `name=value`, or `name`.
type Term = (Kind, String);

/// Off until [`Catalog::reindex`]. From then on, the catalog must be changed through its `set_` methods.
#[derive(Clone, Default)]
pub struct Index(Option<Box<Tables>>);

#[derive(Clone, Default)]
struct Tables {
    /// For each term that some MergeSource asks for, the objects that have it.
    objects: HashMap<Term, BTreeSet<ObjectRef>>,
    /// The namespaces that have had an object.
    namespaces: BTreeSet<Arc<str>>,
    /// Each MergeSource under the terms of one of its requirements. None has those that ask for no label.
    selectors: Multimap<Option<Term>>,
    /// The MergeSources of each MergeTarget.
    feeders: Multimap<Name>,
    /// The MergeTargets that name an object, or whose status does.
    claimants: Multimap<ObjectRef>,
}

#[derive(Clone)]
struct Multimap<K>(HashMap<K, BTreeSet<Name>>);

impl<K> Default for Multimap<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq> Multimap<K> {
    fn get(&self, key: &K) -> impl ExactSizeIterator<Item = &Name> + use<'_, K> {
        self.0.get(key).map(BTreeSet::iter).unwrap_or_default()
    }

    fn set(&mut self, key: K, name: &Name, is_in: bool) {
        if is_in {
            self.0.entry(key).or_default().insert(name.clone());
        } else if self.0.get_mut(&key).is_some_and(|names| names.remove(name) && names.is_empty()) {
            self.0.remove(&key);
        }
    }
}

/// For each requirement that only an object with its label can meet, the terms of which the object has one.
fn demands(source: &MergeSource) -> Vec<Vec<Term>> {
    let terms = |it: Requirement| match it.operator {
        Operator::In => {
            Some(it.values.iter().map(|value| (source.source_kind(), format!("{}={value}", it.key))).collect())
        }
        Operator::Exists => Some(vec![(source.source_kind(), it.key)]),
        Operator::NotIn | Operator::DoesNotExist => None,
    };
    source.selector().0.into_iter().filter_map(terms).collect()
}

fn terms(kind: Kind, labels: &LabelSet) -> impl Iterator<Item = Term> {
    labels.iter().flat_map(move |(name, value)| [(kind, name.into()), (kind, format!("{name}={value}"))])
}

impl Tables {
    fn object(&mut self, id: &ObjectRef, head: &Head, is_in: bool) {
        self.namespaces.insert(id.name.namespace.clone());
        for term in terms(id.kind, &head.labels) {
            if let Some(objects) = self.objects.get_mut(&term) {
                _ = if is_in { objects.insert(id.clone()) } else { objects.remove(id) };
            }
        }
    }

    /// Returns the terms that are new, whose objects are still to be found.
    fn source(&mut self, source: &MergeSource, is_in: bool) -> Vec<Term> {
        let (name, demands) = (source.name(), demands(source));
        source.merge_target().into_iter().for_each(|target| self.feeders.set(target, &name, is_in));
        // A label that all MergeSources ask for would not tell them apart.
        let crowd =
            |terms: &&Vec<Term>| terms.iter().map(|it| self.selectors.get(&Some(it.clone())).len()).sum::<usize>();
        let filed =
            if is_in { demands.iter().min_by_key(crowd).cloned().unwrap_or_default() } else { demands.concat() };
        filed.into_iter().for_each(|term| self.selectors.set(Some(term), &name, is_in));
        self.selectors.set(None, &name, is_in && demands.is_empty());
        let new: Vec<_> = demands.into_iter().flatten().filter(|it| is_in && !self.objects.contains_key(it)).collect();
        self.objects.extend(new.iter().map(|term| (term.clone(), BTreeSet::new())));
        new
    }

    fn target(&mut self, target: &MergeTarget, is_in: bool) {
        let named = target.local_target().into_iter().chain(target.local_status_target());
        named.for_each(|id| self.claimants.set(id, &target.name(), is_in));
    }
}

fn set<K: Ord + Clone, V>(map: &mut BTreeMap<K, V>, key: &K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    }
}

impl Catalog {
    /// Builds the index anew, which also drops the terms that nothing asks for any more.
    pub fn reindex(&mut self) {
        let mut tables = Box::<Tables>::default();
        self.merge_sources.values().for_each(|source| drop(tables.source(source, true)));
        self.merge_targets.values().for_each(|target| tables.target(target, true));
        self.objects.iter().for_each(|(id, head)| tables.object(id, head, true));
        self.index = Index(Some(tables));
    }

    /// Inserts or removes, and returns what was there. So do the next two.
    pub fn set_object(&mut self, id: &ObjectRef, new: Option<Head>) -> Option<Head> {
        let old = set(&mut self.objects, id, new);
        let new = self.objects.get(id);
        if let Some(tables) =
            self.index.0.as_mut().filter(|_| old.as_ref().map(|it| &it.labels) != new.map(|it| &it.labels))
        {
            old.iter().for_each(|old| tables.object(id, old, false));
            new.into_iter().for_each(|new| tables.object(id, new, true));
        }
        old
    }

    pub fn set_merge_source(&mut self, name: &Name, new: Option<Arc<MergeSource>>) -> Option<Arc<MergeSource>> {
        let old = set(&mut self.merge_sources, name, new);
        let new = self.merge_sources.get(name);
        if let Some(tables) =
            self.index.0.as_mut().filter(|_| old.as_ref().map(|it| &it.spec) != new.map(|it| &it.spec))
        {
            old.iter().for_each(|old| drop(tables.source(old, false)));
            let terms: BTreeSet<_> = new.into_iter().flat_map(|new| tables.source(new, true)).collect();
            let is_near = |head: &Head| terms.len() > 4 || terms.iter().any(|(_, text)| head.labels.mentions(text));
            let objects = self.objects.iter().take_while(|_| !terms.is_empty());
            objects.filter(|(_, head)| is_near(head)).for_each(|(id, head)| tables.object(id, head, true));
        }
        old
    }

    pub fn set_merge_target(&mut self, name: &Name, new: Option<Arc<MergeTarget>>) -> Option<Arc<MergeTarget>> {
        let old = set(&mut self.merge_targets, name, new);
        if let Some(tables) = &mut self.index.0 {
            old.iter().for_each(|old| tables.target(old, false));
            self.merge_targets.get(name).into_iter().for_each(|new| tables.target(new, true));
        }
        old
    }

    /// The objects in one namespace.
    pub fn objects_in<'a>(&'a self, kind: Kind, namespace: &'a str) -> impl Iterator<Item = (&'a ObjectRef, &'a Head)> {
        let from = self.objects.range(ObjectRef { kind, name: Name::new(namespace, "") }..);
        from.take_while(move |(id, _)| id.kind == kind && *id.name.namespace == *namespace)
    }

    /// In order, the objects among which are all that a MergeSource selects, or might if their namespace were known.
    pub fn objects_for<'a>(
        &'a self,
        source: &'a MergeSource,
    ) -> Box<dyn Iterator<Item = (&'a ObjectRef, &'a Head)> + 'a> {
        let size = |sets: &Vec<&BTreeSet<ObjectRef>>| sets.iter().map(|set| set.len()).sum::<usize>();
        let sets = |terms: &Vec<Term>| terms.iter().map(|it| self.index.0.as_ref()?.objects.get(it)).collect();
        let fewest = demands(source).iter().filter_map(sets).min_by_key(size);
        // Many MergeSources may share a label, and differ only in their namespaces.
        if let Some(tables) = self.index.0.as_ref().filter(|_| !source.namespace_selector().is_empty())
            && fewest.as_ref().is_none_or(|fewest| size(fewest) > tables.namespaces.len())
        {
            let may_select =
                |name: &&Arc<str>| self.namespaces.get(*name).is_none_or(|it| source.selects_namespace(it));
            return Box::new(
                tables.namespaces.iter().filter(may_select).flat_map(|it| self.objects_in(source.source_kind(), it)),
            );
        }
        let Some(fewest) = fewest else { return Box::new(self.objects.iter()) };
        let found = |id| self.objects.get_key_value(id);
        match fewest[..] {
            // Looking each up costs more than passing it.
            _ if size(&fewest) * 8 > self.objects.len() => Box::new(self.objects.iter()),
            [only] => Box::new(only.iter().filter_map(found)),
            _ => Box::new(fewest.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().filter_map(found)),
        }
    }

    /// In order, the MergeSources that are not being deleted and whose selector takes these labels, in any namespace.
    pub fn sources_selecting(&self, kind: Kind, labels: &LabelSet) -> Vec<&Arc<MergeSource>> {
        let filed = |tables: &'_ Tables| {
            let terms = terms(kind, labels).map(Some).chain([None]);
            terms.flat_map(|term| tables.selectors.get(&term)).cloned().collect()
        };
        let sources = among(&self.merge_sources, self.index.0.as_deref().map(filed));
        sources.filter(|it| it.is_active() && it.source_kind() == kind && it.selects(labels)).collect()
    }

    /// In order, the MergeSources among which are all that name this MergeTarget.
    pub(super) fn sources_for(&self, merge_target: &Name) -> impl Iterator<Item = &Arc<MergeSource>> {
        among(&self.merge_sources, self.index.0.as_ref().map(|it| it.feeders.get(merge_target).cloned().collect()))
    }

    /// In order, the MergeTargets that name this object, or whose status does.
    pub fn claimants<'a>(&'a self, id: &'a ObjectRef) -> impl Iterator<Item = &'a Arc<MergeTarget>> {
        let mentions = |text: &str| text.ends_with(&*id.name.name);
        let claims = move |it: &&Arc<MergeTarget>| {
            let reported = it.status.as_ref().and_then(|status| status.target.as_deref());
            (mentions(&it.spec.target) && it.local_target().as_ref() == Some(id))
                || (reported.is_some_and(mentions) && it.local_status_target().as_ref() == Some(id))
        };
        among(&self.merge_targets, self.index.0.as_ref().map(|it| it.claimants.get(id).cloned().collect()))
            .filter(claims)
    }
}

/// The resources of these names, or all.
fn among<T>(all: &BTreeMap<Name, T>, names: Option<BTreeSet<Name>>) -> impl Iterator<Item = &T> {
    let rest = if names.is_none() { all.values() } else { btree_map::Values::default() };
    names.into_iter().flatten().filter_map(|name| all.get(&name)).chain(rest)
}
