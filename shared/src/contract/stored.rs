//! The name, the marks and the text of the ConfigMap that holds a contract.

use serde_json::Value;

use crate::{
    api::{Name, Object, annotation, label},
    format::{
        Digest,
        document::{Member, Node, Scalar, Shape, Style},
    },
};

/// How the name of every contract starts.
pub const PREFIX: &str = "cmmc-contract.";
/// The one key of a contract.
pub const KEY: &str = "contract.yaml";
const MAX_NAME: usize = 253;

/// The name of a MergeTarget's contract in a namespace. A namespace has no dot, so no two MergeTargets share one.
pub fn name_in(namespace: &str, merge_target: &Name) -> Name {
    let whole = format!("{PREFIX}{}.{}", merge_target.namespace, merge_target.name);
    if whole.len() <= MAX_NAME {
        return Name::new(namespace, &whole);
    }
    let digest = u64::from_be_bytes(Digest::of("contract", &whole).0);
    let stem = whole[..whole.floor_char_boundary(MAX_NAME - 17)].trim_end_matches(['.', '-']);
    Name::new(namespace, &format!("{stem}-{digest:016x}"))
}

/// The MergeTarget that a contract is about. None for a copy of a contract under another name.
pub fn subject(object: &Object) -> Option<Name> {
    let own = object.id().name;
    let merge_target = Name::parse(object.annotation(annotation::CONTRACT_OF)?, "").ok()?;
    (name_in(&own.namespace, &merge_target) == own).then_some(merge_target)
}

/// Whether cmmc wrote the ConfigMap that has a contract's name. Either mark will do, so that the other can be restored.
pub fn is_ours(object: &Object) -> bool {
    let has_label = object.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(label::CONTRACT));
    (has_label || subject(object).is_some()) && object.annotation(annotation::MANAGED_BY).is_none()
}

/// Converts JSON to a tree whose strings are written in the style that reads best.
pub(super) fn node(value: &Value) -> Node {
    let member = |(key, value): (&String, &Value)| Member { key: Scalar::readable(key), line: 1, value: node(value) };
    let shape = match value {
        Value::String(text) => Shape::Scalar(Scalar::readable(text)),
        Value::Array(items) => Shape::List(items.iter().map(node).collect()),
        Value::Object(members) => Shape::Map(members.iter().map(member).collect()),
        other => Shape::Scalar(Scalar::new(&other.to_string(), Style::Plain)),
    };
    Node::new(1, shape)
}
