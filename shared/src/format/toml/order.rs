//! Keeps each owner's order across arrays of tables. A tree has each array by itself, but a program such as Telegraf
//! runs `[[a]]`, `[[b]]` and a second `[[a]]` in the order of the text.

use foldhash::HashMap;
use toml_edit::{Item, Table};

use super::{
    edit::{Splice, apply},
    layout::Layout,
    read::Text,
    write,
};
use crate::format::{
    Body, Digest, Entry, Path, Role,
    document::{Node, Shape},
    order::topological_order,
};

/// A table in an array that is in no other array.
#[derive(Clone, Copy)]
pub struct ArrayItem {
    /// The digest of the array's path.
    array: Digest,
    /// The line of its header, in its own text.
    line: u32,
    owner: usize,
}

/// The items in these entries, in order. Each entry comes with a number that stands for its owner.
pub fn items<'e>(entries: impl IntoIterator<Item = (&'e Entry, usize)>) -> Vec<ArrayItem> {
    fn walk(array: Digest, node: &Node, owner: usize, items: &mut Vec<ArrayItem>) {
        for table in write::tables(node).unwrap_or_default() {
            items.push(ArrayItem { array, line: table.line, owner });
        }
        for member in node.members() {
            walk(Path::digest_below(array, &member.key.text), &member.value, owner, items);
        }
    }
    let mut items = Vec::new();
    for (entry, owner) in entries {
        match &entry.body {
            Body::Leaf { path, role: Role::Item { .. }, node } if matches!(node.shape, Shape::Map(_)) => {
                items.push(ArrayItem { array: path.digest(), line: node.line, owner });
            }
            Body::Leaf { path, role: Role::Value, node } => walk(path.digest(), node, owner, &mut items),
            _ => {}
        }
    }
    items
}

/// Whether any owner has items in two arrays.
pub fn spans_arrays(items: &[ArrayItem]) -> bool {
    let mut arrays = HashMap::default();
    items.iter().any(|item| *arrays.entry(item.owner).or_insert(item.array) != item.array)
}

/// Moves the items of `text` so that each owner's are in the order of its own text. `written` has the items of `text`,
/// and `wanted` the same items with their owners. Returns `None` if no item has to move.
pub fn reorder(text: &str, mut written: Vec<ArrayItem>, wanted: &[ArrayItem], newline: &str) -> Option<String> {
    written.sort_by_key(|item| item.line);
    let mut positions = HashMap::<_, Vec<_>>::default();
    for (position, item) in written.iter().enumerate().rev() {
        positions.entry(item.array).or_default().push(position);
    }
    let mut needs = vec![Vec::new(); written.len()];
    // Within one array, the order stays. Its positions are listed from the last to the first.
    for pair in positions.values().flat_map(|of_array| of_array.windows(2)) {
        needs[pair[0]].push(pair[1]);
    }
    let placed = wanted.iter().map(|item| Some((*item, positions.get_mut(&item.array)?.pop()?)));
    let mut placed: Vec<_> = placed.collect::<Option<_>>()?;
    placed.sort_by_key(|(item, _)| (item.owner, item.line));
    for (&(earlier, above), &(later, below)) in placed.iter().zip(placed.iter().skip(1)) {
        if earlier.owner == later.owner && earlier.array != later.array {
            needs[below].push(above);
        }
    }
    let order = topological_order(&needs)?;
    move_down(text, &order.into_iter().map(|position| written[position].line).collect::<Vec<_>>(), newline)
}

/// `lines` has the line of each item's header, in the new order. An item that is out of order moves down, to below the
/// last one before it that stays.
fn move_down(text: &str, lines: &[u32], newline: &str) -> Option<String> {
    let source = Text::new(text);
    let document = source.parse().ok()?;
    let layout = Layout::new(source, document.as_table());
    let mut tables = HashMap::default();
    find_tables(document.as_table(), &layout, &mut tables);

    let mut splices = Vec::new();
    let mut last_staying = 0;
    let mut below = 0;
    for line in lines {
        let Some(table) = tables.get(line) else { continue };
        if *line > last_staying {
            last_staying = *line;
            below = layout.end_of_section(layout.lines_of_table(table).last()?.end);
            continue;
        }
        let ranges = layout.lines_to_move(table)?;
        let moved: String = ranges.iter().map(|range| layout.slice(range.clone())).collect();
        splices.push(Splice::new(below..below, [newline, moved.trim_start_matches(['\r', '\n'])].concat()));
        splices.extend(ranges.into_iter().map(|range| Splice::new(range, String::new())));
    }
    let out = apply(text, splices);
    Some(if text.starts_with(['\r', '\n']) { out } else { out.trim_start_matches(['\r', '\n']).into() })
}

/// Collects each item that has a header, by its line.
fn find_tables<'d>(table: &'d Table, layout: &Layout<'_>, found: &mut HashMap<u32, &'d Table>) {
    for (_, item) in table {
        match item {
            Item::Table(inner) => find_tables(inner, layout, found),
            Item::ArrayOfTables(tables) => {
                let line_of = |table| Some(layout.text.line(layout.header(table)?.start));
                found.extend(tables.iter().filter_map(|table| Some((line_of(table)?, table))));
            }
            _ => {}
        }
    }
}
