//! Writes a tree as new YAML or JSON text. The editors use it for the parts that they add.

use std::fmt::Write as _;

use super::{Node, Scalar, Shape, Style, parse::is_unprintable};
use crate::format::spelled::MAX_OUTPUT;

/// YAML wants `? ` before a key of more than 1,024 characters.
const MAX_SIMPLE_KEY: usize = 1000;

/// Block-style YAML in which every scalar keeps its spelling and, where it can, its quoting.
pub fn to_yaml_text(node: &Node) -> String {
    let mut out = String::new();
    yaml_value(&mut out, node, 0, Lead::Nothing);
    out
}

/// Indented JSON. Plain scalars are written as they are, so they must be JSON's own.
pub fn to_json_text(node: &Node) -> String {
    let mut out = String::new();
    json_value(&mut out, node, 0);
    out.push('\n');
    out
}

/// What stands before a value on its line.
#[derive(Clone, Copy, PartialEq)]
enum Lead {
    Nothing,
    Dash,
    Key,
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

/// Adds a word, with a space before it unless it is the first.
fn word(out: &mut String, word: &str) {
    if !word.is_empty() && !out.is_empty() {
        out.push(' ');
    }
    out.push_str(word);
}

/// Writes `node` and ends its last line. `indent` is the column of the dash or key that leads it.
fn yaml_value(out: &mut String, node: &Node, indent: usize, lead: Lead) {
    word(out, node.tag.as_deref().unwrap_or_default());
    let inner = match (lead, &node.shape) {
        (Lead::Nothing, _) | (Lead::Key, Shape::List(_)) => indent,
        _ => indent + 2,
    };
    let same_line = lead != Lead::Key && node.tag.is_none();
    let start_child = |out: &mut String, index: usize| {
        if index == 0 && !same_line {
            out.push('\n');
        }
        pad(out, if index == 0 && same_line { usize::from(lead == Lead::Dash) } else { inner });
    };
    match &node.shape {
        Shape::Scalar(scalar) if lead != Lead::Nothing && fits_block(scalar) => block(out, scalar, inner),
        Shape::Scalar(scalar) => {
            word(out, &one_line(scalar));
            out.push('\n');
        }
        Shape::List(items) if items.is_empty() => word(out, "[]\n"),
        Shape::Map(members) if members.is_empty() => word(out, "{}\n"),
        Shape::List(items) => {
            for (index, item) in items.iter().enumerate() {
                if out.len() > MAX_OUTPUT {
                    return;
                }
                start_child(out, index);
                out.push('-');
                yaml_value(out, item, inner, Lead::Dash);
            }
        }
        Shape::Map(members) => {
            for (index, member) in members.iter().enumerate() {
                if out.len() > MAX_OUTPUT {
                    return;
                }
                start_child(out, index);
                let key = one_line(&member.key);
                if key.len() > MAX_SIMPLE_KEY {
                    let _ = writeln!(out, "? {key}");
                    pad(out, inner);
                } else {
                    out.push_str(&key);
                }
                out.push(':');
                yaml_value(out, &member.value, inner, Lead::Key);
            }
        }
    }
}

fn needs_escape(c: char) -> bool {
    is_unprintable(c) || matches!(c, '\r' | '\u{feff}')
}

fn one_line(scalar: &Scalar) -> String {
    let text = &*scalar.text;
    let bare = !text.contains(|c| c == '\n' || needs_escape(c));
    // These can be plain inside brackets or on a later line, but would be syntax where we put them.
    let is_syntax = text.ends_with(':') || matches!(text.split([' ', '\t']).next(), Some("-" | "?" | "---" | "..."));
    match scalar.style {
        Style::Plain if bare && !is_syntax => text.to_owned(),
        Style::Single if bare => format!("'{}'", text.replace('\'', "''")),
        _ => quoted(text),
    }
}

/// A string in double quotes, with only the escapes that JSON and YAML share.
pub(super) fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            c if needs_escape(c) => drop(write!(out, "\\u{:04x}", u32::from(c))),
            c => out.push(c),
        }
    }
    out + "\""
}

fn fits_block(scalar: &Scalar) -> bool {
    matches!(scalar.style, Style::Literal | Style::Folded)
        && !scalar.text.trim().is_empty()
        && !scalar.text.contains(needs_escape)
}

fn block(out: &mut String, scalar: &Scalar, indent: usize) {
    let text = &*scalar.text;
    let folded = scalar.style == Style::Folded;
    word(out, if folded { ">" } else { "|" });
    if text.trim_start_matches('\n').starts_with([' ', '\t']) {
        out.push('2');
    }
    out.push_str(match text.len() - text.trim_end_matches('\n').len() {
        0 => "-\n",
        1 => "\n",
        _ => "+\n",
    });
    let mut after_foldable = false;
    for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
        if out.len() > MAX_OUTPUT {
            return;
        }
        if !line.is_empty() {
            // Between two unindented lines, folding eats one line break.
            let foldable = folded && !line.starts_with([' ', '\t']);
            if foldable && after_foldable {
                out.push('\n');
            }
            after_foldable = foldable;
            pad(out, indent);
            out.push_str(line);
        }
        out.push('\n');
    }
}

fn json_value(out: &mut String, node: &Node, indent: usize) {
    match &node.shape {
        Shape::Scalar(scalar) if scalar.style == Style::Plain => out.push_str(&scalar.text),
        Shape::Scalar(scalar) => out.push_str(&quoted(&scalar.text)),
        Shape::List(items) if items.is_empty() => out.push_str("[]"),
        Shape::Map(members) if members.is_empty() => out.push_str("{}"),
        Shape::List(items) => json_collection(out, '[', items.iter().map(|item| (None, item)), ']', indent),
        Shape::Map(members) => {
            json_collection(out, '{', members.iter().map(|member| (Some(&member.key), &member.value)), '}', indent);
        }
    }
}

fn json_collection<'n>(
    out: &mut String,
    open: char,
    children: impl Iterator<Item = (Option<&'n Scalar>, &'n Node)>,
    close: char,
    indent: usize,
) {
    out.push(open);
    for (index, (key, child)) in children.enumerate() {
        if out.len() > MAX_OUTPUT {
            return;
        }
        out.push_str(if index == 0 { "\n" } else { ",\n" });
        pad(out, indent + 2);
        if let Some(key) = key {
            let _ = write!(out, "{}: ", quoted(&key.text));
        }
        json_value(out, child, indent + 2);
    }
    out.push('\n');
    pad(out, indent);
    out.push(close);
}
