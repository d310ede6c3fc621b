//! The MergeSources that nearly take an object, and what stands in the way.

use std::sync::Arc;

use crate::api::{LabelSet, MergeSource, Object, Operator, Requirement, Selector, name};
use crate::select::Catalog;

pub struct NearMiss {
    pub merge_source: Arc<MergeSource>,
    /// Never empty.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    Label(Unmet),
    NamespaceLabel(Unmet),
    /// The labels of the namespace decide, and are not known.
    UnknownNamespace,
    /// The object lacks the key. `instead` is one of its own that looks like it.
    Key {
        instead: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unmet {
    pub wanted: Requirement,
    /// The label of that name, or else one whose name looks like it.
    pub instead: Option<(String, String)>,
}

/// The MergeSources that come nearest to taking the object. One that has nothing in common with the object is left
/// out. If some key of the object is already taken, only its other keys count.
pub fn find(catalog: &Catalog, object: &Object) -> Vec<NearMiss> {
    let id = object.id();
    let labels: LabelSet = object.metadata.labels.iter().flatten().collect();
    let mut sources: Vec<_> = catalog.active_sources().collect();
    sources.retain(|source| source.spec.undecodable.is_none() && source.source_kind() == id.kind);
    let selects = |source: &MergeSource| catalog.selects(source, &id, &labels) == Some(true);
    let mut unused_keys: Vec<_> = object.data.keys().collect();
    unused_keys.retain(|key| !sources.iter().any(|source| takes(source, key) && selects(source)));
    let goes_nowhere = unused_keys.len() == object.data.len();

    let mut misses = Vec::new();
    for source in sources {
        let selector = source.selector();
        let mut gaps: Vec<_> = unmet(&selector, &labels).map(Gap::Label).collect();
        let has_label = selector.0.iter().any(|test| labels.get(&test.key).is_some_and(|own| test.admits(Some(own))));
        let has_near_label = gaps.iter().any(|gap| gap.distance() == TYPO);

        let namespaces = source.namespace_selector();
        match catalog.namespaces.get(&id.name.namespace) {
            Some(labels) => gaps.extend(unmet(&namespaces, labels).map(Gap::NamespaceLabel)),
            None if namespaces.is_empty() => {}
            None => gaps.push(Gap::UnknownNamespace),
        }

        let wanted = &source.spec.source.data;
        let instead = unused_keys.iter().find(|key| resembles(key, wanted)).map(|key| (*key).clone());
        // The pattern `*` says nothing about which objects are meant.
        let has_near_key = instead.is_some() || (wanted != "*" && unused_keys.iter().any(|key| takes(source, key)));
        if !object.data.keys().any(|key| takes(source, key)) {
            gaps.push(Gap::Key { instead });
        }

        let is_near = has_near_key || (goes_nowhere && (has_label || has_near_label || selects(source)));
        if is_near && !gaps.is_empty() {
            misses.push(NearMiss { merge_source: source.clone(), gaps });
        }
    }
    let distance = |miss: &NearMiss| miss.gaps.iter().map(Gap::distance).sum::<u32>();
    let nearest = misses.iter().map(distance).min();
    misses.retain(|miss| Some(distance(miss)) == nearest);
    misses
}

fn takes(source: &MergeSource, key: &str) -> bool {
    name::matches(&source.spec.source.data, key)
}

/// The distance of a gap that is probably a typo, which is the smallest.
const TYPO: u32 = 1;

impl Gap {
    fn distance(&self) -> u32 {
        match self {
            Self::Label(unmet) | Self::NamespaceLabel(unmet) if unmet.is_typo() => TYPO,
            Self::Key { instead: Some(_) } | Self::UnknownNamespace => TYPO,
            Self::NamespaceLabel(_) => 2,
            Self::Label(_) => 3,
            Self::Key { instead: None } => 4,
        }
    }
}

impl Unmet {
    fn is_typo(&self) -> bool {
        let Some((_, value)) = &self.instead else { return false };
        match self.wanted.operator {
            Operator::In => self.wanted.values.iter().any(|wanted| resembles(value, wanted)),
            Operator::Exists => true,
            Operator::NotIn | Operator::DoesNotExist => false,
        }
    }
}

fn unmet<'a>(selector: &'a Selector, labels: &'a LabelSet) -> impl Iterator<Item = Unmet> {
    selector.unmet(labels).map(|wanted| {
        let same = labels.iter().find(|(key, _)| *key == wanted.key);
        let is_spare = |key: &str| selector.0.iter().all(|other| other.key != key);
        let lacks_prefix = |key: &str| wanted.key.rsplit_once('/').is_some_and(|(_, name)| name == key);
        let near =
            || labels.iter().find(|(key, _)| is_spare(key) && (resembles(key, &wanted.key) || lacks_prefix(key)));
        Unmet { wanted: wanted.clone(), instead: same.or_else(near).map(|(key, value)| (key.into(), value.into())) }
    })
}

/// Whether one could be a typo for the other.
fn resembles(typed: &str, wanted: &str) -> bool {
    name::distance(typed, wanted) <= (wanted.len() / 4).min(2)
}
