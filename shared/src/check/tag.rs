//! YAML tags that would make a fragment something else than its checks saw.

use crate::{
    document::{self, Node, Shape},
    entry::{Body, Entry, Role},
    problem::{Fault, Reason, shorten},
    strategy::Format,
};

/// `!!int abc` or `!!binary abc` would pass a check as the text `abc`, and then fail the consumer's whole file.
const MISREAD: &str = "this cannot be checked";
/// `routes: !x []` would pass as a list, and merge as one value that every other team's list conflicts with.
const CLOSED: &str = "no other source could add to this";

pub fn refuse_misleading(format: &Format, entries: &[&Entry]) -> Result<(), Fault> {
    let fault = if format.is_tree() {
        entries.iter().find_map(|entry| in_leaf(format, entry))
    } else {
        in_text(format, entries)
    };
    fault.map_or(Ok(()), Err)
}

fn in_leaf(format: &Format, entry: &Entry) -> Option<Fault> {
    let Body::Leaf { path, role, node } = &entry.body else { return None };
    // Only a tag or an atomic path makes one value of a list or a map.
    let has_tag = node.tag.as_deref().is_some_and(|tag| tag.starts_with('!'));
    let is_closed =
        has_tag && *role == Role::Value && !matches!(node.shape, Shape::Scalar(_)) && !format.is_atomic(path);
    match node.find(Node::has_misleading_tag) {
        Some(node) => Some(fault(node, MISREAD).at(node.line)),
        None => is_closed.then(|| fault(node, CLOSED).at(entry.line)),
    }
}

/// The text is written as it is, so the values that a `<<` brings in and another key replaces count too.
fn in_text(format: &Format, entries: &[&Entry]) -> Option<Fault> {
    let value = format.write(entries, None);
    let node = document::first_misleading_tag(value.text().filter(|text| text.contains('!'))?)?;
    let trace = format.document(entries).trace_lines(node.line, node.line);
    Some(Fault { line: trace.map(|trace| trace.line), ..fault(&node, MISREAD) })
}

fn fault(node: &Node, effect: &str) -> Fault {
    let tag = shorten(node.tag.as_deref().unwrap_or_default(), 40);
    Fault::new(Reason::Syntax, format_args!("with the tag {tag}, {effect}; remove it"))
}
