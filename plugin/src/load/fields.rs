//! Fields that a manifest's kind does not have, and the names that were probably meant.

use cmmc_shared::api::{self, Kind, ObjectRef};
use serde_json::Value;

use crate::{error::nearest, output::Finding};

const UNKNOWN: &str = ": unknown field";
const CONFIG_MAP: &[&str] = &["apiVersion", "kind", "metadata", "immutable", "data", "binaryData"];
const SECRET: &[&str] = &["apiVersion", "kind", "metadata", "immutable", "data", "stringData", "type"];
const METADATA: &[&str] = &[
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Those of a ConfigMap or a Secret, at the top and in `metadata`.
pub fn unknown(id: &ObjectRef, body: &Value, origin: &super::Origin) -> Vec<Finding> {
    let is_secret = id.kind == Kind::Secret;
    let top = if is_secret { SECRET } else { CONFIG_MAP };
    let mut findings = Vec::new();
    for (prefix, map, known) in [("", body, top), ("metadata.", &body["metadata"], METADATA)] {
        let fields = map.as_object().into_iter().flat_map(|map| map.keys());
        for field in fields.filter(|field| !known.contains(&field.as_str())) {
            let (path, near) = (format!("{prefix}{field}"), nearest(field, known));
            // It may be a line of the Secret's content that lost its indentation.
            let message = if is_secret && near.is_none() { "unknown field".into() } else { format!("{path}{UNKNOWN}") };
            let remedy =
                near.map_or("remove it, or correct its indentation".into(), |it| format!("did you mean {it}?"));
            let mut finding = Finding::of_object(id, "UnknownField", message, &remedy);
            finding.at = Some(origin.position(&path));
            findings.push(finding);
        }
    }
    findings
}

/// The near name, if the message is about an unknown field of a MergeTarget or a MergeSource.
pub fn meant(kind: &str, message: &str) -> Option<String> {
    let path = message.strip_suffix(UNKNOWN)?;
    let field = path.rsplit('.').next()?;
    let crd = api::crds().into_iter().find(|crd| crd["spec"]["names"]["kind"] == kind)?;
    let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let known = match path.split_once('.') {
        Some(("metadata", _)) => METADATA.to_vec(),
        Some(_) => names(&root["properties"]["spec"]),
        None => vec!["metadata", "spec", "status"],
    };
    nearest(field, known).filter(|near| near != field)
}

/// The fields of a schema, at any depth.
fn names(schema: &Value) -> Vec<&str> {
    let Value::Object(map) = schema else { return Vec::new() };
    let own = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    own.chain(map.values().flat_map(names)).collect()
}
