//! The CustomResourceDefinitions, derived from the types.

use kube::CustomResourceExt as _;
use serde_json::{Value, json};

use super::{MergeRevision, MergeSource, MergeTarget, annotation};

/// Raised with every change to a schema. A controller never replaces CRDs of a higher revision.
pub const CRD_REVISION: u32 = 4;

/// The CRDs of MergeRevision, MergeSource and MergeTarget. Merging goes on without the first.
pub fn crds() -> [Value; 3] {
    let number = json!({"name": "Revision", "type": "integer", "jsonPath": ".spec.revision"});
    let revision_columns = json!([column("MergeTarget", ".spec.mergeTarget"), number, column("Time", ".spec.time")]);
    let ready = column("Ready", r#".status.conditions[?(@.type=="Ready")].status"#);
    let status = column("Status", r#".status.conditions[?(@.type=="Ready")].message"#);
    let validation = column("Validation", r#".status.conditions[?(@.type=="cmmc/Validation")].message"#);
    [
        finish(json!(MergeRevision::crd()), revision_columns),
        finish(json!(MergeSource::crd()), json!([ready, status])),
        finish(json!(MergeTarget::crd()), json!([column("Target", ".spec.target"), ready, status, validation])),
    ]
}

fn column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path})
}

fn finish(mut crd: Value, columns: Value) -> Value {
    crd["metadata"]["annotations"] = json!({annotation::CRD_REVISION: CRD_REVISION.to_string()});
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = columns;
    let schema = &mut version["schema"]["openAPIV3Schema"];
    tidy(schema);
    if let Some(root) = schema.as_object_mut() {
        root.remove("required");
    }
    // The first default makes kstatus wait for a new resource. The second also applies to a status that the Go
    // controller wrote. So if a resource is read without the field, its CRD is an old one that would prune our fields.
    if let Some(status) = schema["properties"].get_mut("status") {
        status["default"] = json!({"observedGeneration": -1});
        status["properties"]["observedGeneration"]["default"] = json!(-1);
    }
    crd
}

/// Drops what the derived schema has and a CRD should not: defaults, which the server would add to stored objects,
/// nulls, and formats that it warns about.
fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("default");
    schema.remove("nullable");
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), json!("int32"));
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut() {
                    tidy(property);
                }
            }
            ("items" | "additionalProperties", inner) => tidy(inner),
            _ => {}
        }
    }
}
