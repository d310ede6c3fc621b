//! What the formats share whose scalars carry their own spelling.

use crate::{
    document::{Node, Scalar, Shape, Style},
    entry::{Body, Entry},
    problem::{Fault, Reason},
};

const BOM: char = '\u{feff}';

pub fn syntax(line: u32, detail: impl std::fmt::Display) -> Fault {
    Fault::new(Reason::Syntax, detail).at(line)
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

/// The lines, each with its end. A lone CR ends one too, or it could hide a second line from the rules.
pub fn lines(text: &str) -> Vec<&str> {
    if !text.contains('\r') {
        return crate::lines::ended(text).collect();
    }
    let mut lines = Vec::new();
    for mut line in text.split_inclusive('\n') {
        while let Some(at) = line.find('\r').filter(|at| !matches!(&line[at + 1..], "\n" | "")) {
            lines.push(&line[..=at]);
            line = &line[at + 1..];
        }
        lines.push(line);
    }
    lines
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

/// Lets `edit` see a text without a BOM whose lines all end, and in LF. Its result gets the text's habits back.
pub fn edit_plainly(text: &str, edit: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    let body = without_bom(text);
    let is_crlf = body.contains("\r\n") && body.matches('\n').count() == body.matches("\r\n").count();
    let is_open = !body.is_empty() && !body.ends_with('\n');
    let plain = if is_crlf { body.replace("\r\n", "\n") } else { body.to_owned() } + if is_open { "\n" } else { "" };
    let edited = edit(&plain)?;
    let edited = edited.strip_suffix('\n').filter(|_| is_open).unwrap_or(&edited);
    let edited = if is_crlf { edited.replace('\n', "\r\n") } else { edited.to_owned() };
    Some(format!("{}{edited}", &text[..text.len() - body.len()]))
}
