//! Reads a long YAML list or map in block style in [pieces](super::pieces). A seam is where an item or a key starts.
//!
//! A line that only looks like one, within quotes or brackets, leaves the piece before it unclosed.

use super::{
    Keys, Member, Node, Shape,
    layout::{Outline, indent},
    members::Members,
    pieces::{LONG, Piece},
};
use crate::format::{kept, scan::ended};

/// How many keys deep a long value is still cut.
const MAX_DEPTH: usize = 4;

/// What [`Keys::parse_one`] gives for the whole text. None if that cannot be told from pieces.
pub fn read(text: &str, keys: Keys) -> Option<Node> {
    let whole = Piece::whole(text)?;
    // These begin or end a document.
    let is_marker =
        |line: &str| line.starts_with("---") || line.starts_with("...") || line.starts_with(['%', '\u{feff}']);
    if ended(text).any(is_marker) {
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
    let mut content = ended(lines.text).filter(|line| has_content(line));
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
    let (mut items, mut members) = (Vec::new(), Members::default());
    for node in &nodes {
        match &node.shape {
            _ if node.tag.is_some() => return None,
            Shape::List(own) if is_item(&first[column..]) => items.extend(own.iter().cloned()),
            Shape::Map(own) if is_key(&first[column..]) => {
                own.iter().try_for_each(|it| members.add(it.clone(), keys)).ok()?;
            }
            _ => return None,
        }
    }
    if keys == Keys::Decoded {
        members.refuse_synonyms().ok()?;
    }
    kept::add_cost(size_of_val(&*items) + members.len() * size_of::<Member>());
    Some(Node::new(nodes[0].line, if items.is_empty() { members.into_shape() } else { Shape::List(items.into()) }))
}

fn node(piece: Piece<'_>, keys: Keys, depth: usize) -> Option<Node> {
    let alone = |piece: Piece<'_>| piece.read((keys, depth), |text| keys.parse_piece(text, depth));
    let below_its_key = || {
        let above: usize = piece.text.split_inclusive('\n').take_while(|line| !has_content(line)).map(str::len).sum();
        let line = piece.text[above..].split_inclusive('\n').next()?;
        let (head, rest) = piece.split_after(above + line.len());
        let below = rest.text.split_inclusive('\n').find(|line| has_content(line))?;
        let is_its_value =
            indent(below) > indent(line) || (indent(below) == indent(line) && is_item(below.trim_start_matches(' ')));
        let key = alone(head).filter(|_| is_its_value && Outline::of(line, 0).lines[0].code.ends_with(':'))?;
        let Shape::Map(own) = &key.shape else { return None };
        let [Member { value: Node { tag: None, shape: Shape::Scalar(value), .. }, .. }] = &**own else { return None };
        let is_bare = value.text.is_empty() && own[0].value.is_null();
        let member = Member { value: collection(rest, keys, depth + 1).filter(|_| is_bare)?, ..own[0].clone() };
        Some(Node { shape: Shape::Map([member].into()), ..key })
    };
    let is_long = piece.text.len() >= LONG && depth < MAX_DEPTH;
    is_long.then(below_its_key).flatten().or_else(|| alone(piece))
}
