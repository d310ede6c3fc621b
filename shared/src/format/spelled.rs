//! What the readers, writers and editors of the tree formats share. In TOML and the flat formats, a scalar carries its
//! spelling: the text that its author wrote, which is written out again unchanged.

use std::ops::Range;

use foldhash::HashMap;

use super::{
    Body, Entry,
    document::{Member, Node, Scalar, Shape, Style, places},
};
use crate::api::{Diagnostic, Reason};

/// Every writer stops at this many bytes, which is more than twice what an object holds. Deep indentation, or long
/// paths in many headers, could otherwise make a text a hundred times as long as its fragments.
pub const MAX_OUTPUT: usize = 4 << 20;

pub fn syntax(line: u32, detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Reason::Syntax, detail).at(line)
}

pub fn scalar(line: u32, text: &str, style: Style, spelling: &str) -> Node {
    Node::new(line, Shape::Scalar(Scalar { spelling: Some(spelling.to_owned().into()), ..Scalar::new(text, style) }))
}

pub fn spelling(node: &Node) -> &str {
    if let Shape::Scalar(scalar) = &node.shape { scalar.as_written() } else { "" }
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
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

/// Calls `edit` with `text` without its byte order mark, and with its last line ended, so that no editor has to handle
/// those cases. The result gets the mark back, and its last line is ended only if that of `text` was.
pub fn edit_normalized(text: &str, newline: &str, edit: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    let body = without_bom(text);
    let bom = &text[..text.len() - body.len()];
    if body.is_empty() || body.ends_with('\n') {
        return Some(format!("{bom}{}", edit(body)?));
    }
    let newline = if body.ends_with('\r') { "\n" } else { newline };
    let edited = edit(&format!("{body}{newline}"))?;
    let unended =
        if body.ends_with('\r') { edited.trim_end_matches('\n') } else { edited.trim_end_matches(['\r', '\n']) };
    Some(format!("{bom}{unended}"))
}

pub fn by_key(members: &[Member]) -> HashMap<&str, &Node> {
    members.iter().map(|member| (&*member.key.text, &member.value)).collect()
}

/// The wanted members that a text lacks, each with the place that [`places`] gives it. `extent` finds one in the text.
pub fn additions(
    wanted: &[Member],
    extent: impl Fn(&str) -> Option<Range<usize>>,
    otherwise: usize,
) -> Vec<(usize, &Member)> {
    let extents: Vec<_> = wanted.iter().map(|member| extent(&member.key.text)).collect();
    let placed = places(&extents, otherwise).into_iter().zip(wanted);
    placed.zip(extents).filter(|(_, extent)| extent.is_none()).map(|(addition, _)| addition).collect()
}

/// The text before each of `elements` and after the last, within the brackets at the two ends of `whole`.
pub fn gaps_between<'t>(
    text: &'t str,
    whole: &Range<usize>,
    elements: &[Range<usize>],
) -> impl Iterator<Item = &'t str> {
    let starts = std::iter::once(whole.start + 1).chain(elements.iter().map(|element| element.end));
    let ends = elements.iter().map(|element| element.start).chain([whole.end - 1]);
    starts.zip(ends).map(|(start, end)| &text[start..end])
}
