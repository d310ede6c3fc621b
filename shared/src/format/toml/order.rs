//! Keeps each giver's order across arrays of tables. A tree has each array by itself, but a program such as Telegraf runs
//! `[[a]]`, `[[b]]` and a second `[[a]]` in the order of the text.

use foldhash::HashMap;
use toml_edit::{Item as TomlItem, Table};

use super::{layout::Layout, read::Text, write};
use crate::format::{
    Body, Digest, Entry, Path, Role,
    document::{Node, Shape},
    order::after_their_needs,
};

/// A table in an array that is in no other array.
#[derive(Clone, Copy)]
pub struct Item {
    /// The digest of the array's path.
    array: Digest,
    /// In its own text.
    line: u32,
    contributor: usize,
}

/// In the order of the entries, each of which comes with a number for its giver.
pub fn items<'e>(entries: impl IntoIterator<Item = (&'e Entry, usize)>) -> Vec<Item> {
    fn walk(array: Digest, node: &Node, contributor: usize, items: &mut Vec<Item>) {
        items.extend(write::tables(node).into_iter().flatten().map(|table| Item {
            array,
            line: table.line,
            contributor,
        }));
        for member in node.members() {
            walk(Path::digest_below(array, &member.key.text), &member.value, contributor, items);
        }
    }
    let mut items = Vec::new();
    for (entry, contributor) in entries {
        match &entry.body {
            Body::Leaf { path, role: Role::Item { .. }, node } if matches!(node.shape, Shape::Map(_)) => {
                items.push(Item { array: path.digest(), line: node.line, contributor });
            }
            Body::Leaf { path, role: Role::Value, node } => walk(path.digest(), node, contributor, &mut items),
            _ => {}
        }
    }
    items
}

/// Whether any giver has items in two arrays.
pub fn spans_arrays(items: &[Item]) -> bool {
    let mut arrays = HashMap::default();
    items.iter().any(|item| *arrays.entry(item.contributor).or_insert(item.array) != item.array)
}

/// `written` has the items of `text`, and `wanted` the same with their givers. None if none has to move.
pub fn reorder(text: &str, mut written: Vec<Item>, wanted: &[Item], newline: &str) -> Option<String> {
    written.sort_by_key(|item| item.line);
    let mut positions = HashMap::<_, Vec<_>>::default();
    for (position, item) in written.iter().enumerate().rev() {
        positions.entry(item.array).or_default().push(position);
    }
    let mut needs = vec![Vec::new(); written.len()];
    for own in positions.values() {
        own.windows(2).for_each(|pair| needs[pair[0]].push(pair[1]));
    }
    let placed = wanted.iter().map(|item| Some((*item, positions.get_mut(&item.array)?.pop()?)));
    let mut placed: Vec<_> = placed.collect::<Option<_>>()?;
    placed.sort_by_key(|(item, _)| (item.contributor, item.line));
    for pair in placed.windows(2) {
        let [(earlier, above), (later, below)] = [pair[0], pair[1]];
        if earlier.contributor == later.contributor && earlier.array != later.array {
            needs[below].push(above);
        }
    }
    let order = after_their_needs(&needs)?;
    move_down(text, &order.into_iter().map(|position| written[position].line).collect::<Vec<_>>(), newline)
}

/// `lines` has the headers' lines in their next order. Each item that comes later now goes below the last that stays.
fn move_down(text: &str, lines: &[u32], newline: &str) -> Option<String> {
    let document = Text::new(text).parse().ok()?;
    let layout = Layout::new(Text::new(text), document.as_table());
    let mut tables = HashMap::default();
    find_tables(document.as_table(), &layout, &mut tables);

    let (mut splices, mut last_staying, mut below) = (Vec::new(), 0, 0);
    for line in lines {
        let Some(table) = tables.get(line) else { continue };
        let mut ranges = layout.lines_of_table(table);
        if *line > last_staying {
            (last_staying, below) = (*line, layout.end_of_section(ranges.last()?.end));
            continue;
        }
        // Comments at the very top are about the whole text.
        let lead = layout.lead(layout.header(table)?.start);
        if lead > 0 {
            ranges[0].start = lead;
        }
        let moved: String = ranges.iter().map(|range| layout.slice(range.clone())).collect();
        splices.push((below..below, [newline, moved.trim_start_matches(['\r', '\n'])].concat()));
        splices.extend(ranges.into_iter().map(|range| (range, String::new())));
    }
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut out, mut copied) = (String::new(), 0);
    for (range, new) in splices {
        out.extend([&text[copied.min(range.start)..range.start], &new]);
        copied = copied.max(range.end);
    }
    out.push_str(&text[copied..]);
    Some(if text.starts_with(['\r', '\n']) { out } else { out.trim_start_matches(['\r', '\n']).into() })
}

/// Each item that has a header, by its line.
fn find_tables<'d>(table: &'d Table, layout: &Layout<'_>, found: &mut HashMap<u32, &'d Table>) {
    for (_, item) in table {
        match item {
            TomlItem::Table(inner) => find_tables(inner, layout, found),
            TomlItem::ArrayOfTables(tables) => {
                found.extend(tables.iter().filter_map(|it| Some((layout.text.line(layout.header(it)?.start), it))));
            }
            _ => {}
        }
    }
}
