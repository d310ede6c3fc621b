//! What the formats share whose scalars carry their own spelling.

use crate::{
    api::{Diagnostic, Reason},
    format::{
        Body, Entry,
        document::{Node, Scalar, Shape, Style},
    },
};

const BOM: char = '\u{feff}';

pub fn syntax(line: u32, detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Reason::Syntax, detail).at(line)
}

pub fn scalar(line: u32, text: &str, style: Style, spelling: &str) -> Node {
    Node::new(line, Shape::Scalar(Scalar { spelling: Some(spelling.to_owned().into()), ..Scalar::new(text, style) }))
}

pub fn spelling(node: &Node) -> &str {
    let Shape::Scalar(scalar) = &node.shape else { return "" };
    scalar.spelling.as_deref().map_or(&scalar.text, String::as_str)
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BOM)
}

/// How many lines an entry covers: from its own to the end of its last scalar.
pub fn height(entry: &Entry) -> usize {
    fn end(node: &Node) -> usize {
        let below = match &node.shape {
            Shape::Scalar(_) => Some(node.line as usize + spelling(node).trim_end().matches('\n').count()),
            Shape::List(items) => items.iter().map(end).max(),
            Shape::Map(members) => members.iter().map(|member| end(&member.value)).max(),
        };
        below.unwrap_or(node.line as usize)
    }
    let Body::Leaf { node, .. } = &entry.body else { return 1 };
    end(node).saturating_sub(entry.line as usize) + 1
}

/// Lets `edit` see a text without a BOM whose last line ends, if need be in `newline`. Its result is saved as `text` was.
pub fn edit_plainly(text: &str, newline: &str, edit: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    let body = without_bom(text);
    let bom = &text[..text.len() - body.len()];
    if body.is_empty() || body.ends_with('\n') {
        return Some(format!("{bom}{}", edit(body)?));
    }
    let newline = if body.ends_with('\r') { "\n" } else { newline };
    let edited = edit(&format!("{body}{newline}"))?;
    let open = if body.ends_with('\r') { edited.trim_end_matches('\n') } else { edited.trim_end_matches(['\r', '\n']) };
    Some(format!("{bom}{open}"))
}
