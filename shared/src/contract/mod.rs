//! The contract: how one namespace feeds one MergeTarget, for a team that may read neither kind.
//!
//! It is made from the resources and the namespace's labels alone. So it has no content of the target or of a fragment,
//! and no edit of a fragment changes it.

mod publish;
mod stored;

use std::collections::BTreeMap;

pub use publish::{Wanted, places};
use serde::{Deserialize, Serialize};
pub use stored::{KEY, PREFIX, is_ours, name_in, subject};

use crate::{
    api::{
        Decryption, Diagnostic, KeySettings, Kind, MergeSource, MergeSourceSpec, MergeTarget, MergeTargetSpec, Name,
        Operator, PathSettings, Provider, Quota, Reason, Requirement, SecretRef, SourceKey, Strategy, TargetKey, Value,
        name,
    },
    check::{Failure, Schema},
    format::Format,
};

/// In an example, this stands for the author's namespace.
const NAMESPACE: &str = "{namespace}";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Contract {
    /// As `namespace/name`.
    pub merge_target: String,
    /// As the MergeTarget names it.
    pub target: String,
    pub target_kind: Kind,
    pub routes: Vec<Route>,
    /// The items of `spec.data` that the routes lead to, with what applies to this namespace.
    pub data: BTreeMap<String, KeySettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
    pub namespace_labels: BTreeMap<String, String>,
}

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
    /// Labels with which an object is selected.
    pub fn sufficient_labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.labels.clone();
        for test in self.label_expressions.iter().filter(|it| matches!(it.operator, Operator::In | Operator::Exists)) {
            let of_key = || self.label_expressions.iter().filter(|other| other.key == test.key);
            let mut values = of_key().flat_map(|it| &it.values).map(String::as_str).chain(["true"]);
            if let Some(value) = values.find(|value| of_key().all(|it| it.admits(Some(value)))) {
                labels.entry(test.key.clone()).or_insert_with(|| value.into());
            }
        }
        labels
    }

    /// A MergeSource that selects and routes as the real one does in this namespace.
    pub fn stand_in(&self, merge_target: &Name) -> MergeSource {
        let spec = MergeSourceSpec {
            selector: self.labels.clone(),
            selector_expressions: self.label_expressions.clone(),
            source: SourceKey { data: self.key.clone(), kind: self.kind },
            target: TargetKey { name: merge_target.to_string(), data: self.target_key.clone() },
            decryption: (self.encrypted).then(|| Decryption {
                provider: Provider::Sops,
                secret_ref: SecretRef { name: "with-age-keys".into() },
            }),
            ..MergeSourceSpec::default()
        };
        let name = Name::parse(&self.merge_source, "").unwrap_or_else(|_| merge_target.clone());
        let mut source = MergeSource::new(&name.name, spec);
        source.metadata.namespace = Some(name.namespace.to_string());
        source
    }
}

impl Contract {
    /// A MergeTarget that judges this namespace's fragments as the real one does. It has no checks of the whole
    /// value, which may need what others give: see [`Self::misfit`].
    pub fn stand_in(&self, name: &Name) -> MergeTarget {
        let mut data = self.data.clone();
        for settings in data.values_mut() {
            (settings.json_schema, settings.rules) = Default::default();
            // A contract has only the names of `init`, so nothing is known to conflict with their values.
            if !settings.init.is_empty() {
                settings.paths.push(PathSettings { r#override: true, ..PathSettings::default() });
            }
        }
        let spec = MergeTargetSpec {
            target: self.target.clone(),
            target_kind: self.target_kind,
            data,
            per_namespace: self.quota.clone().unwrap_or_default(),
            ..MergeTargetSpec::default()
        };
        let mut merge_target = MergeTarget::new(&name.name, spec);
        merge_target.metadata.namespace = Some(name.namespace.to_string());
        merge_target
    }

    /// The settings of a key of the target.
    pub fn settings(&self, key: &str) -> Option<&KeySettings> {
        name::covering(&self.data, key).map(|(_, settings)| settings)
    }

    /// How a fragment fails the schema of the whole value, whatever the others give.
    pub fn misfit(&self, key: &str, fragment: &Value) -> Option<Diagnostic> {
        let settings = self.settings(key)?;
        let (schema, format) = (Schema::compile("jsonSchema", &settings.json_schema).ok()??, Format::of(settings));
        let entries = format.read_fragment(fragment).ok()?.entries;
        let is_own = |it: &Failure| settings.strategy == Strategy::Copy || it.trace.is_some_and(|trace| trace.enclosed);
        let failures = schema.failures(&format, &Vec::from_iter(&entries));
        Diagnostic::of_all(failures.into_iter().filter(is_own).map(|failure| failure.problem))
    }
}

/// Why a key's example does not parse. No plan asks, so a broken example holds no key.
pub fn broken_example(settings: &KeySettings) -> Option<Diagnostic> {
    let example = settings.fragment.example.replace(NAMESPACE, "team");
    let problem = Format::of(settings).read_fragment(&example.as_str().into()).err()?;
    Some(problem.about(Reason::InvalidSettings, "fragment.example"))
}
