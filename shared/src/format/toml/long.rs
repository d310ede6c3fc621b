//! Reads and edits a long text at the cost of what differs, where that is in an array of tables at the top level.

use indexmap::{IndexMap, map::Entry};

use super::{edit, read::Text, write};
use crate::format::{
    document::{Member, Node, Shape},
    pieces::{LONG, Piece},
    scan,
    tree::Purpose,
};

/// A seam is the header of a table at the top level. None if a table is in two pieces.
pub fn join_pieces(whole: Piece<'_>) -> Option<Node> {
    let is_seam = |line: &str| line.starts_with('[') && line.split(']').next().is_some_and(|name| !name.contains('.'));
    // With each, the items so far if it is an array of tables.
    let mut root = IndexMap::<_, (Member, Option<Vec<Node>>)>::new();
    for piece in whole.cut(is_seam) {
        let lines: Vec<_> = scan::lines_with_ends(piece.text).collect();
        for member in piece.parse("toml", |text| Text::new(text).root(Purpose::Live).ok())?.members() {
            let items = if let Shape::List(items) = &member.value.shape { Some(items) } else { None };
            match root.entry(member.key.text.clone()) {
                Entry::Occupied(mut known) => known.get_mut().1.as_mut()?.extend_from_slice(items?),
                Entry::Vacant(place) => {
                    let line = lines.get((member.line - piece.lines_above - 1) as usize)?;
                    let tables =
                        if line.trim_start().starts_with("[[") { items.map(|items| items.to_vec()) } else { None };
                    place.insert((member.clone(), tables));
                }
            }
        }
    }
    let whole = |(member, items): (Member, Option<Vec<_>>)| match items {
        Some(items) => with_items(&member, &items),
        None => member,
    };
    Some(Node::new(1, Shape::Map(root.into_values().map(whole).collect())))
}

fn with_items(member: &Member, items: &[Node]) -> Member {
    Member { value: Node::new(member.value.line, Shape::List(items.into())), ..member.clone() }
}

/// Edits only the lines of the items that differ, and of one on each side. None if more differs than one array's items.
pub fn edit(text: &str, cached_tree: impl FnOnce() -> Option<Node>, wanted: &Node, newline: &str) -> Option<String> {
    if text.len() < LONG {
        return None;
    }
    let root = cached_tree().or_else(|| Text::new(text).root(Purpose::Live).ok())?;
    let wanted: IndexMap<_, _> = wanted.members().iter().map(|member| (&member.key.text, &member.value)).collect();
    let is_same = |(one, other): &(&Node, &Node)| one.item_digest() == other.item_digest();
    let differs = |member: &&Member| wanted.get(&member.key.text).is_none_or(|new| !is_same(&(&member.value, new)));
    let [member] = root.members().iter().filter(differs).collect::<Vec<_>>()[..] else { return None };
    if root.members().len() != wanted.len() {
        return None;
    }
    let old = write::tables(&member.value)?;
    let new = write::tables(wanted.get(&member.key.text)?)?;
    let head = old.iter().zip(new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let (head, tail) = (head.saturating_sub(1), tail.saturating_sub(1));

    let start_of = |item: &Node| scan::lines_with_ends(text).take(item.line as usize - 1).map(str::len).sum::<usize>();
    let start = if head == 0 { 0 } else { start_of(&old[head]) };
    let end = if tail == 0 { text.len() } else { start_of(&old[old.len() - tail]) };
    let only = |items: &[Node]| Node::new(1, Shape::Map([with_items(member, &items[head..items.len() - tail])].into()));
    let part = &text[start..end];
    if Text::new(part).root(Purpose::Live).ok()?.item_digest() != only(old).item_digest() {
        return None;
    }
    Some([&text[..start], &edit::edit(part, &only(new), None, newline)?, &text[end..]].concat())
}
