//! JSON and YAML. In YAML a string stays a string for every decoder, and several lines are a `|` block.

use std::{fmt::Write as _, io};

use cmmc_shared::{
    api::{Resource, steers_a_terminal},
    format::document::{Member, Node, Scalar, Shape, Style, to_yaml_text},
};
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

/// A drafted object, with its fields in the usual order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest<M> {
    api_version: &'static str,
    kind: &'static str,
    metadata: M,
    #[serde(flatten)]
    content: serde_json::Value,
}

impl<M> Manifest<M> {
    pub fn new(resource: Resource, metadata: M, content: serde_json::Value) -> Self {
        Self { api_version: resource.api_version(), kind: resource.kind(), metadata, content }
    }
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

/// The usual shape of a command's data, for one that has nothing beside its items.
#[derive(Serialize)]
pub struct Items<'a, T> {
    pub items: &'a [T],
}

pub fn print(syntax: Syntax, data: &impl Serialize) -> Result<()> {
    let text = match syntax {
        Syntax::Json => json(data)?,
        Syntax::Yaml => yaml(data)?,
    };
    write(io::stdout().lock(), text.as_bytes())
}

/// Prints one YAML document for each manifest.
pub fn print_documents(manifests: &[impl Serialize]) -> Result<()> {
    print_texts(&manifests.iter().map(yaml).collect::<Result<Vec<_>>>()?)
}

pub fn print_texts(documents: &[String]) -> Result<()> {
    write(io::stdout().lock(), documents.join("---\n").as_bytes())
}

fn json(data: &impl Serialize) -> Result<String> {
    Ok(escaped(&serde_json::to_string_pretty(data).map_err(unprintable)?) + "\n")
}

/// JSON and YAML allow these in a string as they are, and a terminal would obey them.
fn needs_escape(c: char) -> bool {
    c >= '\u{7f}' && steers_a_terminal(c)
}

/// Writes each character that [`needs_escape`] as `\uXXXX`. That is only valid in a double-quoted string, which
/// [`string`] sees to.
fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

fn string(text: &str) -> Scalar {
    if text.contains(needs_escape) { Scalar::new(text, Style::Double) } else { Scalar::readable(text) }
}

/// Writes the lists of the top-level map an item at a time, so that they may be of any length.
pub fn yaml(data: &impl Serialize) -> Result<String> {
    let piece = |shape| {
        let text = to_yaml_text(&Node::new(1, shape));
        if text.len() > MAX_YAML { Err(unprintable("one item is over 4 MiB")) } else { Ok(escaped(&text)) }
    };
    let root = node(&serde_yaml::to_value(data).map_err(unprintable)?);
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
        key: string(key.as_str().unwrap_or_default()),
        line: 1,
        value: node(value),
    };
    let shape = match value {
        Value::Null => plain("null"),
        Value::Bool(value) => plain(&value.to_string()),
        Value::Number(value) => plain(&value.to_string()),
        Value::String(text) => Shape::Scalar(string(text)),
        Value::Sequence(items) => Shape::List(items.iter().map(node).collect()),
        Value::Mapping(members) => Shape::Map(members.iter().map(member).collect()),
        Value::Tagged(tagged) => return node(&tagged.value),
    };
    Node::new(1, shape)
}

fn unprintable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot print the answer in that format: {cause}"), "choose another with -o")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_that_would_steer_a_terminal_is_escaped_and_reads_back_the_same() {
        for c in ['\u{1b}', '\u{85}', '\u{9b}', '\u{61c}', '\u{200f}', '\u{2028}', '\u{202e}', '\u{2066}', '\u{feff}'] {
            let model = json!({"lines": format!("a{c}\nb\n"), "items": [{format!("k{c}"): format!("\"\\{c}'")}]});
            for text in [yaml(&model).ok().unwrap(), json(&model).ok().unwrap()] {
                assert!(!text.contains(c), "{text:?}");
                assert_eq!(serde_yaml::from_str::<serde_json::Value>(&text).unwrap(), model);
            }
        }
    }
}
