//! JSON and YAML. In YAML a string stays a string for every decoder, and several lines are a `|` block.

use std::{fmt::Write as _, io};

use cmmc_shared::document::{Member, Node, Scalar, Shape, Style, to_yaml_text};
use serde::Serialize;
use serde_yaml::Value;

use super::write;
use crate::error::{Error, Result};

/// `to_yaml_text` stops writing beyond this.
const MAX_YAML: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Syntax {
    Json,
    Yaml,
}

/// Manifests, in the form that kubectl takes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<T>,
}

impl<T> List<T> {
    pub fn of(items: Vec<T>) -> Self {
        Self { api_version: "v1", kind: "List", items }
    }
}

pub fn print(syntax: Syntax, model: &impl Serialize) -> Result<()> {
    let text = match syntax {
        Syntax::Json => json(model)?,
        Syntax::Yaml => yaml(model)?,
    };
    write(io::stdout().lock(), text.as_bytes())
}

/// One YAML document for each.
pub fn print_documents(models: &[impl Serialize]) -> Result<()> {
    let documents = models.iter().map(yaml).collect::<Result<Vec<_>>>()?;
    write(io::stdout().lock(), documents.join("---\n").as_bytes())
}

fn json(model: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(model).map_err(unprintable)?.chars() {
        // JSON allows these in a string as they are, and a terminal would obey them.
        if matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    Ok(text + "\n")
}

/// Writes the lists of the top-level map an item at a time, so that they may be of any length.
pub fn yaml(model: &impl Serialize) -> Result<String> {
    let piece = |shape| {
        let text = to_yaml_text(&Node::new(1, shape));
        if text.len() > MAX_YAML { Err(unprintable("one item is over 4 MiB")) } else { Ok(text) }
    };
    let root = node(&serde_yaml::to_value(model).map_err(unprintable)?);
    let Shape::Map(members) = &root.shape else { return piece(root.shape) };
    let mut text = String::new();
    for member in members.iter() {
        match &member.value.shape {
            Shape::List(items) if !items.is_empty() => {
                let _ = writeln!(text, "{}:", member.key.text);
                for item in items.iter() {
                    text += &piece(Shape::List([item.clone()].into()))?;
                }
            }
            _ => text += &piece(Shape::Map([member.clone()].into()))?,
        }
    }
    Ok(text)
}

fn node(value: &Value) -> Node {
    let plain = |text: &str| Shape::Scalar(Scalar::new(text, Style::Plain));
    let member = |(key, value): (&Value, &Value)| Member {
        key: Scalar::readable(key.as_str().unwrap_or_default()),
        line: 1,
        value: node(value),
    };
    let shape = match value {
        Value::Null => plain("null"),
        Value::Bool(value) => plain(&value.to_string()),
        Value::Number(value) => plain(&value.to_string()),
        Value::String(text) => Shape::Scalar(Scalar::readable(text)),
        Value::Sequence(items) => Shape::List(items.iter().map(node).collect()),
        Value::Mapping(members) => Shape::Map(members.iter().map(member).collect()),
        Value::Tagged(tagged) => return node(&tagged.value),
    };
    Node::new(1, shape)
}

fn unprintable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot print the answer in that format: {cause}"), "choose another with -o")
}
