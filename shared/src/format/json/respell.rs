//! Respells a tree as JSON, so that its entries have the digests that they will have when read back.

use serde::de::IgnoredAny;

use crate::{
    api::{Diagnostic, Reason, shorten},
    format::{
        document::{HUGE_NUMBER, Meaning, Member, Node, Scalar, Shape, Style, has_misleading_tag},
        spelled::syntax,
    },
};

/// Adds a warning for each scalar whose new spelling may surprise its author.
pub fn respell(node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Node, Diagnostic> {
    if let Some(tag) = node.tag.as_deref().filter(|tag| !tag.starts_with("!!") || has_misleading_tag(node)) {
        let tag = shorten(tag, 40);
        return Err(syntax(
            node.line,
            format_args!("JSON cannot carry the tag {tag}; remove it, or use strategy Yaml"),
        ));
    }
    let shape = match &node.shape {
        Shape::Scalar(scalar) => return respell_scalar(node, scalar, warnings),
        Shape::List(items) => Shape::List(items.iter().map(|item| respell(item, warnings)).collect::<Result<_, _>>()?),
        Shape::Map(members) => {
            let members = members.iter().map(|member| {
                let key = Scalar { style: Style::Double, ..member.key.clone() };
                Ok(Member { key, line: member.line, value: respell(&member.value, warnings)? })
            });
            Shape::Map(members.collect::<Result<_, Diagnostic>>()?)
        }
    };
    Ok(Node::new(node.line, shape))
}

fn respell_scalar(node: &Node, scalar: &Scalar, warnings: &mut Vec<Diagnostic>) -> Result<Node, Diagnostic> {
    let styled = |style| Node::new(node.line, Shape::Scalar(Scalar { style, ..scalar.clone() }));
    let is_number = scalar.text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && serde_json::from_str::<IgnoredAny>(&scalar.text).is_ok();
    match node.meaning().unwrap_or(Meaning::String) {
        Meaning::Float(value) if !value.is_finite() => Err(syntax(node.line, "JSON has no such number")),
        Meaning::String if is_number && scalar.style == Style::Plain => {
            let detail =
                "this is written as a number, too large for most programs; put it in quotes to keep it as text";
            warnings.push(Diagnostic::new(Reason::Respelled, detail).at(node.line));
            Ok(Node { tag: Some(HUGE_NUMBER.into()), ..styled(Style::Plain) })
        }
        Meaning::String => Ok(styled(Style::Double)),
        _ if is_number => Ok(styled(Style::Plain)),
        meaning => {
            if node.tag.is_none()
                && let Some(detail) = surprise(&scalar.text, meaning)
            {
                warnings.push(Diagnostic::new(Reason::Respelled, detail).at(node.line));
            }
            Ok(Node::new(node.line, Shape::Scalar(Scalar::new(&node.to_json().to_string(), Style::Plain))))
        }
    }
}

/// A warning for a spelling that is often meant as text, such as an account number, a phone number or a country code.
fn surprise(text: &str, meaning: Meaning) -> Option<&'static str> {
    let is_padded = matches!(text.trim_start_matches(['-', '+']).as_bytes(), [b'0', b'0'..=b'9' | b'_', ..]);
    match meaning {
        Meaning::Int(_) if is_padded => Some(
            "a number with a leading zero is read as octal, and is written in decimal; put it in quotes to keep it",
        ),
        Meaning::Float(_) if is_padded => Some("a number loses its leading zeros; put it in quotes to keep them"),
        Meaning::Int(_) | Meaning::Float(_) if text.starts_with('+') => {
            Some("a number loses its plus sign; put it in quotes to keep it")
        }
        Meaning::Bool(value) if !text.eq_ignore_ascii_case(&value.to_string()) => {
            Some("y, n, yes, no, on and off are written as true or false; put the word in quotes to keep it")
        }
        _ => None,
    }
}
