//! YAML tags that would make a fragment mean something other than what its checks saw.

use crate::{
    api::{Diagnostic, Reason, shorten},
    format::{
        Body, Entry, Format, Role,
        document::{self, Node, Shape},
    },
};

/// `!!int abc` or `!!binary abc` would pass a check as the text `abc`, and then fail the consumer's whole file.
const MISREAD: &str = "this cannot be checked";
/// `routes: !x []` would pass as a list, and merge as one value that every other team's list conflicts with.
const CLOSED: &str = "no other source could add to this";

pub fn find_misleading(format: &Format, entries: &[&Entry]) -> Option<Diagnostic> {
    if format.is_tree() { entries.iter().find_map(|entry| in_leaf(format, entry)) } else { in_text(format, entries) }
}

fn in_leaf(format: &Format, entry: &Entry) -> Option<Diagnostic> {
    let Body::Leaf { path, role, node } = &entry.body else { return None };
    // Only a tag or an atomic path makes one value of a list or a map.
    let has_tag = node.tag.as_deref().is_some_and(|tag| tag.starts_with('!'));
    let is_closed =
        has_tag && *role == Role::Value && !matches!(node.shape, Shape::Scalar(_)) && !format.is_atomic(path);
    match node.find(document::has_misleading_tag) {
        Some(node) => Some(tag_problem(node, MISREAD).at(node.line)),
        None => is_closed.then(|| tag_problem(node, CLOSED).at(entry.line)),
    }
}

/// The text is written as it is, so the values that a `<<` brings in and another key replaces count too.
fn in_text(format: &Format, entries: &[&Entry]) -> Option<Diagnostic> {
    let value = format.write(entries, None);
    let node = document::first_misleading_tag(value.text().filter(|text| text.contains('!'))?)?;
    let trace = format.document(entries).trace_lines(node.line, node.line);
    Some(Diagnostic { line: trace.map(|trace| trace.line), ..tag_problem(&node, MISREAD) })
}

fn tag_problem(node: &Node, effect: &str) -> Diagnostic {
    let tag = shorten(node.tag.as_deref().unwrap_or_default(), 40);
    Diagnostic::new(Reason::Syntax, format_args!("with the tag {tag}, {effect}; remove it"))
}
