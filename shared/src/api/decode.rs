//! Reads stored resources without ever failing, because one that cannot be read must not look deleted.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{MergeSource, MergeSourceSpec, MergeTarget, MergeTargetSpec, MergeTargetStatus, TargetKey};

impl MergeTarget {
    /// A spec that does not decode keeps its target's name, and says why in `undecodable`.
    pub fn decode(metadata: ObjectMeta, body: &Value) -> Self {
        let mut spec = strictly(&body["spec"]).unwrap_or_else(|error| MergeTargetSpec {
            target: text(&body["spec"]["target"]),
            undecodable: Some(error),
            ..MergeTargetSpec::default()
        });
        // Problems are only a report, but the rest of a status holds each key's base, and must not be taken for lost.
        let mut status = body["status"].clone();
        let problems = status.as_object_mut().and_then(|status| status.remove("problems")).unwrap_or_default();
        let status = match serde_json::from_value::<Option<MergeTargetStatus>>(status) {
            Ok(status) => status.map(|status| MergeTargetStatus {
                problems: serde_json::from_value(problems).unwrap_or_default(),
                ..status
            }),
            Err(error) => {
                spec.undecodable = Some(format!("status: {error}"));
                None
            }
        };
        Self { metadata, spec, status }
    }
}

impl MergeSource {
    /// A spec that does not decode keeps the key that it feeds, and says why in `undecodable`.
    pub fn decode(metadata: ObjectMeta, body: &Value) -> Self {
        let target = &body["spec"]["target"];
        let spec = strictly(&body["spec"]).unwrap_or_else(|error| MergeSourceSpec {
            target: TargetKey { name: text(&target["name"]), data: text(&target["data"]) },
            undecodable: Some(error),
            ..MergeSourceSpec::default()
        });
        Self { metadata, spec, status: serde_json::from_value(body["status"].clone()).ok() }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// An unknown field is an error: it is a typo, or a newer version's setting that we would fail to honour.
fn strictly<T: DeserializeOwned + Default>(spec: &Value) -> Result<T, String> {
    if spec.is_null() {
        return Ok(T::default());
    }
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| _ = unknown.get_or_insert(path.to_string().replace(".?", ""));
    let decoded = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(without_nulls(spec), &mut note))
        .map_err(|error| format!("spec.{}: {}", error.path(), error.inner()))?;
    unknown.map_or(Ok(decoded), |path| Err(format!("spec.{path}: unknown field")))
}

/// The API server drops null fields, so a file means the same without them.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            map.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}
