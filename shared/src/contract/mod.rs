//! The contract: how one namespace feeds one MergeTarget, for a team that may read neither kind.
//!
//! It is made from the resources and the namespace's labels alone. So it has no content of the target or of a fragment,
//! and no edit of a fragment changes it.

mod publish;
mod route;
mod stored;

use std::collections::BTreeMap;

pub use publish::{Wanted, places};
pub use route::Route;
use serde::{Deserialize, Serialize};
pub use stored::{KEY, PREFIX, is_ours, name_in, subject};

use crate::{
    api::{
        Diagnostic, KeySettings, Kind, MergeTarget, MergeTargetSpec, Name, Object, ObjectRef, PathSettings, Quota,
        Reason, Strategy, Validator, Value, annotation, label, name,
    },
    check::{Failure, Schema},
    format::{Format, document},
};

/// In an example, this stands for the author's namespace.
const NAMESPACE: &str = "{namespace}";
const HEADER: &str = "# Written by cmmc, which undoes edits. `kubectl cmmc targets`, `new` and `explain -f` read it.\n";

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
    /// Only its image and its command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validator: Option<Validator>,
    pub namespace_labels: BTreeMap<String, String>,
}

impl Contract {
    /// The ConfigMap of this name. The labels and annotations that others have put on `live` stay.
    pub fn to_object(&self, name: &Name, live: Option<&Object>) -> Object {
        let new = || Object::new(&ObjectRef { kind: Kind::ConfigMap, name: name.clone() });
        let mut object = live.cloned().unwrap_or_else(new);
        let meta = &mut object.metadata;
        meta.labels.get_or_insert_default().insert(label::CONTRACT.into(), "true".into());
        meta.annotations.get_or_insert_default().insert(annotation::CONTRACT_OF.into(), self.merge_target.clone());
        let text = format!("{HEADER}{}", document::to_yaml_text(&stored::node(&serde_json::json!(self))));
        object.data = [(KEY.into(), text.as_str().into())].into();
        object
    }

    /// Fields that a later version adds are skipped.
    pub fn from_object(object: &Object) -> Result<Self, String> {
        let text = object.data.get(KEY).and_then(|value| value.text()).unwrap_or_default();
        let root =
            document::parse_one(text).map_err(|problem| problem.to_string())?.ok_or(format!("it has no {KEY}"))?;
        serde_json::from_value(root.to_json()).map_err(|error| error.to_string())
    }

    /// A MergeTarget that judges this namespace's fragments as the real one does. It has no checks of the whole
    /// value, which may need what others give: see [`Self::misfit`].
    pub fn stand_in(&self, name: &Name) -> MergeTarget {
        let mut data = self.data.clone();
        for settings in data.values_mut() {
            settings.json_schema.clear();
            settings.rules.clear();
            // A contract has only the names of `init`, so nothing is known to conflict with their values.
            if !settings.init.is_empty() {
                settings.paths.push(PathSettings { r#override: true, ..PathSettings::default() });
            }
        }
        let spec = MergeTargetSpec {
            target: self.target.clone(),
            target_kind: self.target_kind,
            data,
            validator: self.validator.clone(),
            per_namespace: self.quota.clone().unwrap_or_default(),
            ..MergeTargetSpec::default()
        };
        let mut merge_target = MergeTarget::new(&name.name, spec);
        merge_target.metadata.namespace = Some(name.namespace.to_string());
        merge_target
    }

    /// The settings of a key of the target.
    pub fn settings(&self, key: &str) -> Option<&KeySettings> {
        name::best_match(&self.data, key).map(|(_, settings)| settings)
    }

    /// How a fragment fails the schema of the whole value, whatever the others give.
    pub fn misfit(&self, key: &str, fragment: &Value) -> Option<Diagnostic> {
        let settings = self.settings(key)?;
        let schema = Schema::compile("jsonSchema", &settings.json_schema).ok()??;
        let format = Format::of(settings);
        let entries = format.read_fragment(fragment).ok()?.entries;
        let is_own = |failure: &Failure| settings.strategy == Strategy::Copy || failure.entry().is_some();
        let failures = schema.failures(&format, &Vec::from_iter(&entries));
        Diagnostic::of_all(failures.into_iter().filter(is_own).map(|failure| failure.problem))
    }
}

/// Why a key's example does not parse. A plan never calls this, so a broken example does not hold the key.
pub fn broken_example(settings: &KeySettings) -> Option<Diagnostic> {
    let example = settings.fragment.example.replace(NAMESPACE, "team");
    let problem = Format::of(settings).read_fragment(&example.as_str().into()).err()?;
    Some(problem.about(Reason::InvalidSettings, "fragment.example"))
}
