//! Reads a long YAML list or map in block style in [pieces](crate::format::pieces). A seam is where an item or a key starts.
//!
//! A line that only looks like one, within quotes or brackets, leaves the piece before it unclosed.

use super::{
    Keys, Member, Node, Shape,
    layout::{Outline, indent},
    members::MapBuilder,
};
use crate::format::{
    pieces::{LONG, Piece},
    scan::lines_with_ends,
};

/// How many keys deep a long value is still cut.
const MAX_DEPTH: usize = 4;

/// What [`Keys::parse_one`] gives for the whole text. None if that cannot be told from pieces.
pub fn join_pieces(whole: Piece<'_>, keys: Keys) -> Option<Node> {
    // These begin or end a document.
    let is_marker =
        |line: &str| line.starts_with("---") || line.starts_with("...") || line.starts_with(['%', '\u{feff}']);
    if lines_with_ends(whole.text).any(is_marker) {
        return None;
    }
    collection(whole, keys, 0)
}

fn has_content(line: &str) -> bool {
    !line.trim_ascii().is_empty() && !line.trim_ascii_start().starts_with('#')
}

fn is_item(start: &str) -> bool {
    matches!(start.as_bytes(), [b'-', b' ' | b'\r' | b'\n', ..])
}

fn is_key(start: &str) -> bool {
    start.starts_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, '"' | '\''))
}

fn collection(lines: Piece<'_>, keys: Keys, depth: usize) -> Option<Node> {
    let mut content = lines_with_ends(lines.text).filter(|line| has_content(line));
    let first = content.next()?;
    let column = indent(first);
    let is_start = [is_item, is_key].into_iter().find(|is_start| is_start(&first[column..]))?;
    // A `<<` reaches from one key to the others. After `?`, a tag or an anchor it can be spelled in other ways.
    let may_merge = |start: &str| !is_item(start) && (start.contains("<<") || start.starts_with(['?', '!', '&']));
    let merges = |line: &str| indent(line) == column && may_merge(&line[column..]);
    if merges(first) || content.any(|line| indent(line) < column || merges(line)) {
        return None;
    }
    let pieces = lines.cut(|line| indent(line) == column && is_start(&line[column..]));
    let nodes: Vec<_> = pieces.into_iter().map(|piece| node(piece, keys, depth)).collect::<Option<_>>()?;
    let (mut items, mut members) = (Vec::new(), MapBuilder::default());
    for node in &nodes {
        match &node.shape {
            _ if node.tag.is_some() => return None,
            Shape::List(own) if is_item(&first[column..]) => items.extend(own.iter().cloned()),
            Shape::Map(own) if is_key(&first[column..]) => {
                for member in own.iter() {
                    members.add(member.clone(), keys).ok()?;
                }
            }
            _ => return None,
        }
    }
    if keys == Keys::Decoded {
        members.refuse_synonyms().ok()?;
    }
    Some(Node::new(nodes[0].line, if items.is_empty() { members.into_shape() } else { Shape::List(items.into()) }))
}

fn node(piece: Piece<'_>, keys: Keys, depth: usize) -> Option<Node> {
    if piece.text.len() >= LONG
        && depth < MAX_DEPTH
        && let Some(node) = long_member(piece, keys, depth)
    {
        return Some(node);
    }
    parse_alone(piece, keys, depth)
}

fn parse_alone(piece: Piece<'_>, keys: Keys, depth: usize) -> Option<Node> {
    piece.parse((keys, depth), |text| keys.parse_piece(text, depth))
}

/// A map of one key whose value starts on the next line, and is itself read in pieces.
fn long_member(piece: Piece<'_>, keys: Keys, depth: usize) -> Option<Node> {
    let above: usize = lines_with_ends(piece.text).take_while(|line| !has_content(line)).map(str::len).sum();
    let line = lines_with_ends(&piece.text[above..]).next()?;
    let (head, rest) = piece.split_after(above + line.len());
    let below = lines_with_ends(rest.text).find(|line| has_content(line))?;
    let is_its_value =
        indent(below) > indent(line) || (indent(below) == indent(line) && is_item(below.trim_start_matches(' ')));
    if !is_its_value || !Outline::of(line, 0).lines[0].code.ends_with(':') {
        return None;
    }
    let map = parse_alone(head, keys, depth)?;
    let [member] = map.members() else { return None };
    let is_bare = matches!(&member.value.shape, Shape::Scalar(value) if value.text.is_empty());
    if !is_bare || member.value.tag.is_some() || !member.value.is_null() {
        return None;
    }
    let member = Member { value: collection(rest, keys, depth + 1)?, ..member.clone() };
    Some(Node { shape: Shape::Map([member].into()), ..map })
}
