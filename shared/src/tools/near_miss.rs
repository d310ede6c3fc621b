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

impl Catalog {
    /// The nearest misses, which are all equally near. A MergeSource that has nothing in common with the object is
    /// none, and once some key of the object is taken, only the keys that are left count.
    pub fn near_misses(&self, object: &Object) -> Vec<NearMiss> {
        let (id, labels) = (object.id(), object.metadata.labels.iter().flatten().collect::<LabelSet>());
        let readable =
            |source: &&Arc<MergeSource>| source.spec.undecodable.is_none() && source.source_kind() == id.kind;
        let sources: Vec<_> = self.active_sources().filter(readable).collect();
        let selects = |source: &MergeSource| self.selects(source, &id, &labels) == Some(true);
        let takes = |source: &MergeSource, key: &str| name::matches(&source.spec.source.data, key);
        let is_taken = |key: &str| sources.iter().any(|source| takes(source, key) && selects(source));
        let left: Vec<_> = object.data.keys().filter(|key| !is_taken(key)).collect();
        let goes_nowhere = left.len() == object.data.len();

        let miss = |source: &&Arc<MergeSource>| {
            let (selector, wanted) = (source.selector(), &source.spec.source.data);
            let mut gaps: Vec<_> = unmet(&selector, &labels).map(Gap::Label).collect();
            let has_label = selector.0.iter().any(|it| labels.get(&it.key).is_some_and(|own| it.admits(Some(own))));
            let has_near_label = gaps.iter().any(|gap| gap.distance() == TYPO);
            let namespaces = source.namespace_selector();
            match self.namespaces.get(&id.name.namespace) {
                Some(labels) => gaps.extend(unmet(&namespaces, labels).map(Gap::NamespaceLabel)),
                None => gaps.extend((!namespaces.is_empty()).then_some(Gap::UnknownNamespace)),
            }
            let instead = left.iter().find(|key| resembles(key, wanted)).map(|key| (*key).clone());
            let has_key = left.iter().any(|key| takes(source, key));
            // A pattern such as `*` says nothing about which objects are meant.
            let has_near_key = instead.is_some() || (has_key && wanted != "*");
            let is_near = has_near_key || (goes_nowhere && (has_label || has_near_label || selects(source)));
            gaps.extend((!object.data.keys().any(|key| takes(source, key))).then_some(Gap::Key { instead }));
            (is_near && !gaps.is_empty()).then(|| NearMiss { merge_source: (*source).clone(), gaps })
        };
        let mut misses: Vec<_> = sources.iter().filter_map(miss).collect();
        let distance = |miss: &NearMiss| miss.gaps.iter().map(Gap::distance).sum::<u32>();
        let nearest = misses.iter().map(distance).min();
        misses.retain(|miss| Some(distance(miss)) == nearest);
        misses
    }
}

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

/// Whether one could be a slip of the hand for the other.
fn resembles(typed: &str, wanted: &str) -> bool {
    name::distance(typed, wanted) <= (wanted.len() / 4).min(2)
}
