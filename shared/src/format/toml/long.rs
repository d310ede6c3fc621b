//! Reads and edits a long text at the cost of what differs, where that is in an array of tables at the top level.

use indexmap::{IndexMap, map::Entry};

use super::{edit, read::Text, write};
use crate::{
    api::Diagnostic,
    format::{
        document::{LONG, Member, Node, Piece, Shape},
        scan,
        tree::Purpose,
    },
};

/// The tree of a live value.
pub fn read(text: &str) -> Result<Node, Diagnostic> {
    read_in_pieces(text).map_or_else(|| Text::new(text).root(Purpose::Live), Ok)
}

/// A seam is the header of a table at the top level. None if a table is in two pieces.
fn read_in_pieces(text: &str) -> Option<Node> {
    let is_seam = |line: &str| line.starts_with('[') && line.split(']').next().is_some_and(|name| !name.contains('.'));
    // With each, the items so far if it is an array of tables.
    let mut root = IndexMap::<_, (Member, Option<Vec<Node>>)>::new();
    for piece in Piece::whole(text)?.cut(is_seam) {
        let lines: Vec<_> = scan::ended(piece.text).collect();
        for member in piece.read("toml", |text| Text::new(text).root(Purpose::Live).ok())?.members() {
            let items = if let Shape::List(items) = &member.value.shape { Some(items) } else { None };
            match root.entry(member.key.text.clone()) {
                Entry::Occupied(mut known) => known.get_mut().1.as_mut()?.extend_from_slice(items?),
                Entry::Vacant(place) => {
                    let line = lines.get((member.line - piece.lines_above - 1) as usize)?;
                    let items = items.filter(|_| line.trim_start().starts_with("[["));
                    place.insert((member.clone(), items.map(|items| items.to_vec())));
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
pub fn edit(text: &str, wanted: &Node, newline: &str) -> Option<String> {
    let root = (text.len() >= LONG).then(|| read(text).ok())??;
    let (have, wanted) = (root.members(), wanted.members());
    let wanted: IndexMap<_, _> = wanted.iter().map(|member| (&member.key.text, &member.value)).collect();
    let is_same = |(one, other): &(&Node, &Node)| one.item_digest() == other.item_digest();
    let mut differing = have.iter().filter(|it| wanted.get(&it.key.text).is_none_or(|new| !is_same(&(&it.value, new))));
    let member = differing.next().filter(|_| have.len() == wanted.len() && differing.next().is_none())?;
    let (old, new) = write::tables(&member.value).zip(write::tables(wanted.get(&member.key.text)?))?;
    let head = old.iter().zip(new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let (head, tail) = (head.saturating_sub(1), tail.saturating_sub(1));

    let start_of = |item: &Node| scan::ended(text).take(item.line as usize - 1).map(str::len).sum::<usize>();
    let start = if head == 0 { 0 } else { start_of(&old[head]) };
    let end = if tail == 0 { text.len() } else { start_of(&old[old.len() - tail]) };
    let only = |items: &[Node]| Node::new(1, Shape::Map([with_items(member, &items[head..items.len() - tail])].into()));
    let part = &text[start..end];
    Text::new(part).root(Purpose::Live).ok().filter(|own| is_same(&(own, &only(old))))?;
    Some([&text[..start], &edit::edit(part, &only(new), None, newline)?, &text[end..]].concat())
}
