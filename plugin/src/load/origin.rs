//! Where in a file an object, a field or a fragment's line is, and which field a misspelt one probably means.

use std::rc::Rc;

use cmmc_shared::{
    api::{self, Kind, ObjectRef, steers_a_terminal},
    format::document::{Node, Shape, Style},
};
use serde_json::Value;

use crate::{
    error::nearest,
    output::{Finding, Position},
};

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

/// One manifest as it was parsed, with the line of each field.
#[derive(Clone)]
pub struct Origin {
    pub(super) file: Rc<str>,
    /// Of the whole file.
    pub(super) text: Rc<str>,
    pub(super) node: Node,
}

impl Origin {
    /// Where the manifest starts.
    pub fn start(&self) -> Position {
        self.at_line(self.node.line)
    }

    /// The comments directly above a key of `data`, without control characters.
    pub fn comments_above_key(&self, key: &str) -> Vec<String> {
        let Some((line, _)) = self.node.child("data").and_then(|(_, data)| data.child(key)) else { return Vec::new() };
        let mut lines: Vec<_> = self.text.lines().take(line as usize).collect();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let own_indent = lines.pop().map_or(0, indent);
        // A line that is indented further is the text of the key before.
        let is_comment = |line: &str| line.trim_start().starts_with('#') && indent(line) <= own_indent;
        let first = lines.iter().rposition(|line| !is_comment(line)).map_or(0, |at| at + 1);
        lines[first..].iter().map(|line| line.trim().replace(steers_a_terminal, " ")).collect()
    }

    /// The position of a field, written as in `spec.data.policy.csv.paths[0]`, or else of its nearest parent.
    pub fn position(&self, mut path: &str) -> Position {
        let mut line = self.node.line;
        let mut node = &self.node;
        loop {
            // A key may have dots in it, so the longest step that exists is taken.
            let ends = path.match_indices(['.', '[', ']', ':']).map(|(end, _)| end).chain([path.len()]);
            let Some((end, child)) = ends.rev().find_map(|end| Some((end, node.child(&path[..end])?))) else {
                return self.at_line(line);
            };
            (line, node) = child;
            path = path[end..].trim_start_matches(['.', '[', ']']);
        }
    }

    /// The position of a line of a key's value. Only a `|` block keeps its lines apart; otherwise it is the key's.
    fn position_in_value(&self, key: &str, line: Option<u32>) -> Position {
        let mut fields = ["stringData", "data", "binaryData"].into_iter();
        let Some((key_line, value)) = fields.find_map(|field| self.node.child(field)?.1.child(key)) else {
            return self.start();
        };
        self.at_line(match (&value.shape, line) {
            (Shape::Scalar(scalar), Some(line)) if scalar.style == Style::Literal => value.line + line,
            _ => key_line,
        })
    }

    fn at_line(&self, line: u32) -> Position {
        Position { file: self.file.to_string(), line }
    }

    /// Gives a finding about this manifest its position.
    ///
    /// The planner names a faulty setting only in its message, which starts with the path of that field.
    pub(super) fn position_of(&self, Finding { source_key, key, line, message, .. }: &Finding) -> Position {
        match (source_key, key) {
            (Some(key), _) => self.position_in_value(key, *line),
            (None, Some(key)) => self.position(&format!("spec.data.{key}.{message}")),
            (None, None) if message.starts_with("spec.") || unknown_field(message).is_some() => self.position(message),
            (None, None) => self.position("spec.target"),
        }
    }

    /// The unknown fields of a ConfigMap or a Secret, at the top and in `metadata`.
    pub(super) fn unknown_fields(&self, id: &ObjectRef, body: &Value) -> Vec<Finding> {
        let top = if id.kind == Kind::Secret { SECRET } else { CONFIG_MAP };
        let mut findings = Vec::new();
        for (prefix, map, known) in [("", body, top), ("metadata.", &body["metadata"], METADATA)] {
            let Some(map) = map.as_object() else { continue };
            for field in map.keys().filter(|field| !known.contains(&field.as_str())) {
                let path = format!("{prefix}{field}");
                let mut message = format!("{path}: unknown field");
                let mut remedy = "remove it, or correct its indentation".to_owned();
                if let Some(near) = nearest(field, known) {
                    remedy = format!("did you mean {near}?");
                } else if id.kind == Kind::Secret {
                    // The field may be a line of the Secret's content that lost its indentation.
                    message = "unknown field".into();
                }
                let mut finding = Finding::of_object(id, "UnknownField", message, &remedy);
                finding.at = Some(self.position(&path));
                findings.push(finding);
            }
        }
        findings
    }
}

/// The name that was probably meant, if the finding is about an unknown field of a MergeTarget or a MergeSource.
pub(super) fn intended_field(finding: &Finding) -> Option<String> {
    let path = unknown_field(&finding.message)?;
    let field = path.rsplit('.').next()?;
    let kind = finding.kind.as_deref()?;
    let crd = api::crds().into_iter().find(|crd| crd["spec"]["names"]["kind"] == kind)?;
    let known = match path.split_once('.') {
        Some(("metadata", _)) => METADATA.to_vec(),
        Some(_) => field_names(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]),
        None => vec!["metadata", "spec", "status"],
    };
    nearest(field, known).filter(|near| near != field)
}

fn unknown_field(message: &str) -> Option<&str> {
    message.strip_suffix(": unknown field")
}

/// The fields of a schema, at any depth.
fn field_names(schema: &Value) -> Vec<&str> {
    let Value::Object(map) = schema else { return Vec::new() };
    let own = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    own.chain(map.values().flat_map(field_names)).collect()
}
