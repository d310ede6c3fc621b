//! Reads stored resources without ever failing, because one that cannot be read must not look deleted.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Kind, KubeConfig, MergeSource, MergeSourceSpec, MergeTarget, MergeTargetSpec, MergeTargetStatus, TargetKey,
    Validator, shorten,
};

/// A namespace, a slash and a name.
const MAX_NAME: usize = 63 + 1 + 253;

impl MergeTarget {
    /// A spec that does not decode keeps its target's name, and says why in `undecodable`.
    pub fn decode(metadata: ObjectMeta, body: &Value) -> Self {
        let mut spec =
            decode_strictly(&body["spec"]).and_then(validate_target).unwrap_or_else(|error| MergeTargetSpec {
                target: text(&body["spec"]["target"]),
                // These are kept so that the target is still read as the same kind, with the same rights.
                target_kind: serde_json::from_value(body["spec"]["targetKind"].clone()).unwrap_or_default(),
                service_account_name: body["spec"]["serviceAccountName"].as_str().map(str::to_owned),
                kube_config: (!body["spec"]["kubeConfig"].is_null()).then(KubeConfig::default),
                undecodable: Some(error),
                ..MergeTargetSpec::default()
            });
        // Problems are only a report, but the rest of a status holds each key's base, and must not be taken for lost.
        let mut status = body["status"].clone();
        let mut take_report = |field: &str| {
            let report = status.as_object_mut().and_then(|status| status.remove(field));
            serde_json::from_value(report.unwrap_or_default()).unwrap_or_default()
        };
        let problems = take_report("problems");
        let warnings = take_report("warnings");
        let status = match serde_json::from_value::<Option<MergeTargetStatus>>(status) {
            Ok(status) => status.map(|status| MergeTargetStatus { problems, warnings, ..status }),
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
        let spec = decode_strictly(&body["spec"]).and_then(validate_source).unwrap_or_else(|error| MergeSourceSpec {
            target: TargetKey { name: text(&target["name"]), data: text(&target["data"]) },
            undecodable: Some(error),
            ..MergeSourceSpec::default()
        });
        Self { metadata, spec, status: serde_json::from_value(body["status"].clone()).ok() }
    }
}

/// Repeats rules of the CRD, because the plugin also reads files that no API server has validated.
fn validate_target(spec: MergeTargetSpec) -> Result<MergeTargetSpec, String> {
    if spec.allowed_sources.namespaces().is_some_and(|selector| selector.is_empty()) {
        Err("spec.allowedSources.namespaceSelector: needs matchLabels or matchExpressions".into())
    } else if spec.secret_type.is_some() && spec.target_kind != Kind::Secret {
        Err("spec.secretType: needs targetKind Secret".into())
    } else if let Some(flaw) = spec.validator.as_ref().and_then(Validator::flaw) {
        Err(format!("spec.validator.{flaw}"))
    } else {
        Ok(spec)
    }
}

/// Limits the fields that are repeated for every selected object, in other teams' statuses and annotations.
fn validate_source(spec: MergeSourceSpec) -> Result<MergeSourceSpec, String> {
    let fields =
        [("source.data", &spec.source.data), ("target.name", &spec.target.name), ("target.data", &spec.target.data)];
    if let Some((field, _)) = fields.iter().find(|(_, text)| text.len() > MAX_NAME) {
        return Err(format!("spec.{field}: longer than any name or key"));
    }
    Ok(spec)
}

fn text(value: &Value) -> String {
    shorten(value.as_str().unwrap_or_default(), MAX_NAME)
}

/// An unknown field is an error: it is a typo, or a newer version's setting that we would fail to honour.
fn decode_strictly<T: DeserializeOwned + Default>(spec: &Value) -> Result<T, String> {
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
