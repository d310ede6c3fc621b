//! Label selectors, and the labels that they are matched against.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, label};

/// Labels and tests of labels, of which there must be at least one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) \
             || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
    "message": "needs matchLabels or matchExpressions; an empty selector would allow every namespace",
}]))]
pub struct LabelSelector {
    /// Labels that must be there.
    #[serde(skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Further tests.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<Requirement>,
}

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
}]))]
pub struct Requirement {
    /// The label's name.
    pub key: String,
    /// How the label relates to the values.
    pub operator: Operator,
    /// The values, for In and NotIn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Requirement {
    /// Whether a label with this value, or none, passes.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// Writes the syntax of `kubectl -l`.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, operator, values } = self;
        match (operator, values.as_slice()) {
            (Operator::In, [value]) => write!(f, "{key}={value}"),
            (Operator::In, _) => write!(f, "{key} in ({})", values.join(",")),
            (Operator::NotIn, _) => write!(f, "{key} notin ({})", values.join(",")),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
        }
    }
}

/// Requirements that must all pass. With none, everything passes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    pub(super) fn new<T: Into<String>>(labels: impl IntoIterator<Item = (T, T)>, more: &[Requirement]) -> Self {
        let equal =
            |(key, value): (T, T)| Requirement { key: key.into(), operator: Operator::In, values: vec![value.into()] };
        Self(labels.into_iter().map(equal).chain(more.iter().cloned()).collect())
    }

    /// Matches what has these labels. It tests only the first few, to keep a request's URL short.
    pub fn of(labels: &LabelSet) -> Self {
        Self::new(labels.iter().take(4), &[])
    }

    /// The same as [`Self::new`] followed by [`Self::matches`], without allocating.
    pub(super) fn would_match(wanted: &BTreeMap<String, String>, more: &[Requirement], labels: &LabelSet) -> bool {
        wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
            && more.iter().all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }

    /// A few selectors that together match all that `selectors` match, so that a few lists do for any number of them.
    pub fn cover(mut selectors: Vec<Self>) -> Vec<Self> {
        const FEW: usize = 4;
        /// More would make a request's URL too long.
        const MAX_VALUES: usize = 50;
        selectors.sort_by_cached_key(ToString::to_string);
        selectors.dedup();
        if selectors.len() <= FEW {
            return selectors;
        }
        // Each selector is widened to one label that it requires. None stands for any value of that label.
        let mut by_label = BTreeMap::<_, Option<BTreeSet<_>>>::new();
        for selector in selectors {
            let required = selector.0.into_iter().filter(|requirement| !requirement.admits(None));
            // A label that is in use already needs no further list.
            let Some(chosen) = required.min_by_key(|requirement| !by_label.contains_key(&requirement.key)) else {
                return vec![Self::default()];
            };
            let allowed = by_label.entry(chosen.key).or_insert(Some(BTreeSet::new()));
            if let Some(values) = allowed {
                values.extend(chosen.values);
                if chosen.operator == Operator::Exists || values.len() > MAX_VALUES {
                    *allowed = None;
                }
            }
        }
        let any_of = |(key, values): (_, Option<BTreeSet<_>>)| {
            let operator = if values.is_some() { Operator::In } else { Operator::Exists };
            Self(vec![Requirement { key, operator, values: values.unwrap_or_default().into_iter().collect() }])
        };
        if by_label.len() > FEW { vec![Self::default()] } else { by_label.into_iter().map(any_of).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &LabelSet) -> bool {
        self.unmet(labels).next().is_none()
    }

    pub fn unmet<'a>(&'a self, labels: &'a LabelSet) -> impl Iterator<Item = &'a Requirement> {
        self.0.iter().filter(|requirement| !requirement.admits(labels.get(&requirement.key)))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}

/// The labels of one object, packed into one allocation because every object in the cluster has a set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSet(std::sync::Arc<str>);

impl LabelSet {
    /// Marks the set of a deleted namespace. It has no `=`, so it is never read as a label.
    const DELETED: &str = "deleted,";

    /// What is known of the labels of a namespace that no longer exists.
    pub fn of_deleted_namespace(name: &str) -> Self {
        Self(format!("{}{}={name}", Self::DELETED, label::NAMESPACE).into())
    }

    pub fn is_of_deleted_namespace(&self) -> bool {
        self.0.starts_with(Self::DELETED)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// A quick test for a `name` or a `name=value`. It is also true if that is only a part of another label.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }
}

/// Kubernetes allows neither `,` nor `=` in a label.
impl<K: fmt::Display, V: fmt::Display> FromIterator<(K, V)> for LabelSet {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(labels: I) -> Self {
        Self(labels.into_iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",").into())
    }
}
