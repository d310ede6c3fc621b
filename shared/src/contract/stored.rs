//! A contract as a ConfigMap.

use serde_json::Value;

use super::Contract;
use crate::{
    api::{Kind, Name, Object, ObjectRef, annotation, label},
    format::{
        Digest,
        document::{self, Member, Node, Scalar, Shape, Style},
    },
};

/// How the name of every contract starts.
pub const PREFIX: &str = "cmmc-contract.";
/// The one key of a contract.
pub const KEY: &str = "contract.yaml";
const MAX_NAME: usize = 253;
const HEADER: &str = "# Written by cmmc, which undoes edits. `kubectl cmmc targets`, `new` and `explain -f` read it.\n";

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

/// The MergeTarget whose contract this says it is. A copy under another name is nobody's.
pub fn subject(object: &Object) -> Option<Name> {
    let (own, merge_target) = (object.id().name, Name::parse(object.annotation(annotation::CONTRACT_OF)?, "").ok()?);
    (name_in(&own.namespace, &merge_target) == own).then_some(merge_target)
}

/// Whether cmmc wrote the ConfigMap that has a contract's name. Either mark will do, so that the other can be restored.
pub fn is_ours(object: &Object) -> bool {
    let has_label = object.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(label::CONTRACT));
    (has_label || subject(object).is_some()) && object.annotation(annotation::MANAGED_BY).is_none()
}

impl Contract {
    /// The ConfigMap of this name. The labels and annotations that others have put on `live` stay.
    pub fn to_object(&self, name: &Name, live: Option<&Object>) -> Object {
        let new = || Object::new(&ObjectRef { kind: Kind::ConfigMap, name: name.clone() });
        let mut object = live.cloned().unwrap_or_else(new);
        let meta = &mut object.metadata;
        meta.labels.get_or_insert_default().insert(label::CONTRACT.into(), "true".into());
        meta.annotations.get_or_insert_default().insert(annotation::CONTRACT_OF.into(), self.merge_target.clone());
        let text = format!("{HEADER}{}", document::to_yaml_text(&node(&serde_json::json!(self))));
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
}

fn node(value: &Value) -> Node {
    let member = |(key, value): (&String, &Value)| Member { key: Scalar::readable(key), line: 1, value: node(value) };
    let shape = match value {
        Value::String(text) => Shape::Scalar(Scalar::readable(text)),
        Value::Array(items) => Shape::List(items.iter().map(node).collect()),
        Value::Object(members) => Shape::Map(members.iter().map(member).collect()),
        other => Shape::Scalar(Scalar::new(&other.to_string(), Style::Plain)),
    };
    Node::new(1, shape)
}
