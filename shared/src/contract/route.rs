//! A MergeSource as a contract describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::{
    Decryption, Kind, MergeSource, MergeSourceSpec, Name, Provider, Requirement, SecretRef, SourceKey, TargetKey,
};

/// One way into the target: what a MergeSource takes from this namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Route {
    /// As `namespace/name`.
    pub merge_source: String,
    pub kind: Kind,
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub label_expressions: Vec<Requirement>,
    /// The key of the team's object, or a pattern.
    pub key: String,
    /// As in the MergeSource's `target.data`.
    pub target_key: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub encrypted: bool,
}

impl Route {
    pub(super) fn of(source: &MergeSource) -> Self {
        let spec = &source.spec;
        Self {
            merge_source: source.name().to_string(),
            kind: spec.source.kind,
            labels: spec.selector.clone(),
            label_expressions: spec.selector_expressions.clone(),
            key: spec.source.data.clone(),
            target_key: spec.target.data.clone(),
            encrypted: spec.decryption.is_some(),
        }
    }

    /// A set of labels that is enough for an object to be selected.
    pub fn sufficient_labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.labels.clone();
        for required in self.label_expressions.iter().filter(|test| !test.admits(None)) {
            let tests: Vec<_> = self.label_expressions.iter().filter(|test| test.key == required.key).collect();
            let mut candidates = tests.iter().flat_map(|test| &test.values).map(String::as_str).chain(["true"]);
            if let Some(value) = candidates.find(|value| tests.iter().all(|test| test.admits(Some(value)))) {
                labels.entry(required.key.clone()).or_insert_with(|| value.into());
            }
        }
        labels
    }

    /// A MergeSource that selects and routes as the real one does in this namespace.
    pub fn stand_in(&self, merge_target: &Name) -> MergeSource {
        let secret_ref = SecretRef { name: "with-age-keys".into() };
        let spec = MergeSourceSpec {
            selector: self.labels.clone(),
            selector_expressions: self.label_expressions.clone(),
            source: SourceKey { data: self.key.clone(), kind: self.kind },
            target: TargetKey { name: merge_target.to_string(), data: self.target_key.clone() },
            decryption: self.encrypted.then_some(Decryption { provider: Provider::Sops, secret_ref }),
            ..MergeSourceSpec::default()
        };
        let name = Name::parse(&self.merge_source, "").unwrap_or_else(|_| merge_target.clone());
        let mut source = MergeSource::new(&name.name, spec);
        source.metadata.namespace = Some(name.namespace.to_string());
        source
    }
}
