//! Makes a TOML text mean another tree, by changing only the lines of what differs.

use std::{collections::VecDeque, ops::Range};

use indexmap::IndexMap;
use toml_edit::{Array, ArrayOfTables, Item, Key, Table, Value};

use super::{read::Text, write};
use crate::{
    digest::Digest,
    document::{self, Member, Node, Shape},
};

/// Every line of `text` ends in a newline.
pub fn edit(text: &str, wanted: &Node) -> Option<String> {
    let text = Text::new(text);
    let (document, mut editor) = (text.parse().ok()?, Editor { text, splices: Vec::new(), end: String::new() });
    editor.table(document.as_table(), wanted.members(), "", "")?;
    let Editor { text: Text { text, .. }, mut splices, end } = editor;
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut out, mut copied) = (String::new(), 0);
    for (range, new) in splices {
        out.extend([&text[copied.min(range.start)..range.start], &new]);
        copied = copied.max(range.end);
    }
    out.push_str(&text[copied..]);
    out.push_str(if out.is_empty() { end.trim_start_matches('\n') } else { &end });
    Some(out)
}

struct Editor<'t> {
    text: Text<'t>,
    splices: Vec<(Range<usize>, String)>,
    /// The new tables, which go last.
    end: String,
}

fn digest(node: &Node) -> Digest {
    node.item_digest()
}

/// For each wanted item, the index of an equal one that is there.
fn pair_up(have: impl Iterator<Item = Option<Node>>, wanted: &[Node]) -> Option<Vec<Option<usize>>> {
    let have: Vec<_> = have.map(|node| Some(digest(&node?))).collect::<Option<_>>()?;
    Some(document::pair_up(have.into_iter().map(Some), wanted.iter().map(digest)))
}

fn has_header(table: &Table) -> bool {
    !table.is_implicit() && !table.is_dotted()
}

impl Editor<'_> {
    /// The lines of each of a table's own values, dotted ones too, in order.
    fn value_lines(&self, table: &Table) -> Vec<Range<usize>> {
        let values = table.get_values().into_iter().filter_map(|(_, value)| value.span());
        let mut lines: Vec<_> = values.map(|span| self.text.lines(span)).collect();
        lines.sort_by_key(|it| it.start);
        lines
    }

    /// A table's header, with the blank line above it.
    fn header(&self, table: &Table) -> Option<Range<usize>> {
        let start = table.span().filter(|_| has_header(table))?.start;
        let line = self.text.lines(start..start);
        Some(line.start - usize::from(self.text.text[..line.start].ends_with("\n\n"))..line.end)
    }

    /// The lines of all that is in an item. With `whole`, also those between the values of a table.
    fn lines_of(&self, item: &Item, whole: bool, found: &mut Vec<Range<usize>>) {
        match item {
            Item::Value(value) => found.extend(value.span().map(|span| self.text.lines(span))),
            Item::Table(table) => self.lines_of_table(table, whole, found),
            _ => item.as_array_of_tables().into_iter().flatten().for_each(|it| self.lines_of_table(it, true, found)),
        }
    }

    fn lines_of_table(&self, table: &Table, whole: bool, found: &mut Vec<Range<usize>>) {
        if let Some(header) = self.header(table) {
            let last = self.value_lines(table).pop().filter(|_| whole);
            found.push(header.start..last.map_or(header.end, |last| last.end));
        }
        table.iter().for_each(|(_, item)| self.lines_of(item, whole, found));
    }

    fn remove(&mut self, item: &Item) {
        let mut found = Vec::new();
        self.lines_of(item, false, &mut found);
        self.splices.extend(found.into_iter().map(|range| (range, String::new())));
    }

    /// `dots` is what stands before a key in a table that is made of dotted keys.
    fn table(&mut self, have: &Table, wanted: &[Member], path: &str, dots: &str) -> Option<()> {
        let mut missing: IndexMap<_, _> = wanted.iter().map(|member| (&*member.key.text, Some(member))).collect();
        for (name, item) in have {
            let Some(slot) = missing.get_mut(name) else {
                self.remove(item);
                continue;
            };
            let (member, step) = (slot.take()?, &self.text.text[have.key(name).and_then(Key::span)?]);
            let path = write::join(path, step);
            match (item, &member.value.shape, write::tables(&member.value)) {
                (Item::Value(value), ..) => self.value(value, &member.value)?,
                (Item::Table(table), Shape::Map(members), _) if has_header(table) || !members.is_empty() => {
                    let dots = if table.is_dotted() { format!("{dots}{step}.") } else { String::new() };
                    self.table(table, members, &path, &dots)?;
                }
                (Item::ArrayOfTables(tables), _, Some(items)) => self.items(tables, items, &path)?,
                _ => {
                    self.remove(item);
                    *slot = Some(member);
                }
            }
        }

        let (tables, values): (Vec<_>, Vec<_>) =
            missing.into_values().flatten().partition(|it| write::has_header(&it.value));
        let (own, header) = (self.value_lines(have), self.header(have).filter(|_| !path.is_empty()));
        let indent = own.first().map_or("", |it| indent(&self.text.text[it.clone()]));
        let new: String =
            values.iter().flat_map(|it| [indent.into(), dots.into(), write::pair(it), "\n".into()]).collect();
        match own.last().or(header.as_ref()).map(|it| it.end) {
            _ if new.is_empty() => {}
            Some(at) => self.splices.push((at..at, new)),
            None if path.is_empty() => self.splices.push((self.top(have), new)),
            None => self.end.extend(["\n[", path, "]\n", &new]),
        }
        write::body(&mut self.end, path, &tables);

        // A header below its own tables was only written for values, and goes with them.
        let first_below = || have.iter().filter_map(|(_, it)| self.first_header(it)).min();
        let is_bare = !own.is_empty() && !wanted.is_empty() && wanted.iter().all(|it| write::has_header(&it.value));
        let has_inline =
            || wanted.iter().filter_map(|it| have.get(&it.key.text)).any(|it| self.first_header(it).is_none());
        let spare =
            header.filter(|header| is_bare && first_below().is_some_and(|it| it < header.start) && !has_inline());
        self.splices.extend(spare.map(|header| (header, String::new())));
        Some(())
    }

    /// None for what has values on the lines of its parent.
    fn first_header(&self, item: &Item) -> Option<usize> {
        let mut found = Vec::new();
        if !item.is_value() && !item.as_table().is_some_and(Table::is_dotted) {
            self.lines_of(item, false, &mut found);
        }
        found.into_iter().map(|it| it.start).min()
    }

    /// Where the first value of the root goes: above the first header and the comments that are right above that.
    fn top(&self, root: &Table) -> Range<usize> {
        let text = self.text.text;
        let first = root.iter().filter_map(|(_, it)| self.first_header(it)).min();
        let at = first.map_or(text.len(), |first| text[..=first].rfind("\n\n").map_or(0, |blank| blank + 1));
        at..at
    }

    /// An item that stays in order is left alone. One that moves is cut and pasted, with the comments inside it.
    fn items(&mut self, have: &ArrayOfTables, wanted: &[Node], path: &str) -> Option<()> {
        let found = pair_up(have.iter().map(|it| self.text.table(it, 1, 0).ok()), wanted)?;
        let extent = |table| {
            let mut lines = Vec::new();
            self.lines_of_table(table, true, &mut lines);
            lines.sort_by_key(|it| (it.start, usize::MAX - it.end));
            lines.dedup_by(|next, before| next.end <= before.end);
            lines
        };
        let extents: Vec<_> = have.iter().map(extent).collect();
        let mut is_wanted = vec![false; extents.len()];
        found.iter().flatten().for_each(|index| is_wanted[*index] = true);
        let (mut stays, mut next) = (vec![false; extents.len()], 0_usize);
        for (item, index) in wanted.iter().zip(found) {
            if let Some(index) = index.filter(|index| *index >= next) {
                (stays[index], next) = (true, index + 1);
                continue;
            }
            let mut new = String::new();
            match index {
                Some(index) => new.extend(extents[index].iter().map(|it| &self.text.text[it.clone()])),
                None => write::item(&mut new, path, item),
            }
            let takes_place = is_wanted.get(next) == Some(&false);
            let before = next.checked_sub(1).filter(|_| !takes_place);
            let at = before.map_or(extents[next.min(extents.len() - 1)].first()?.start, |it| {
                extents[it].last().map_or(0, |it| it.end)
            });
            let has_no_gap = before.is_none() && !self.text.text[at..].starts_with('\n');
            self.splices.push((at..at, if has_no_gap { new.trim_start_matches('\n').into() } else { new }));
            next += usize::from(takes_place);
        }
        let gone = extents.into_iter().zip(stays).filter(|(_, stays)| !stays).flat_map(|(lines, _)| lines);
        self.splices.extend(gone.map(|range| (range, String::new())));
        Some(())
    }

    fn value(&mut self, have: &Value, wanted: &Node) -> Option<()> {
        if digest(&self.text.value(have, 0).ok()?) != digest(wanted) {
            let new = match (have, &wanted.shape) {
                (Value::Array(array), Shape::List(items)) => self.array(array, items)?,
                _ => write::inline(wanted),
            };
            self.splices.push((have.span()?, new));
        }
        Some(())
    }

    /// Each item keeps what leads up to it, and the rest of its line. A new one is laid out as the last.
    fn array(&self, have: &Array, wanted: &[Node]) -> Option<String> {
        let (text, span) = (self.text.text, have.span()?);
        let spans = have.iter().map(Value::span).collect::<Option<Vec<_>>>()?;
        let starts = spans.iter().map(|it| it.start).chain([span.end - 1]);
        let gaps = [span.start + 1].into_iter().chain(spans.iter().map(|it| it.end)).zip(starts);
        let (spaces, gaps): (Vec<_>, Vec<_>) = gaps.map(|(from, to)| around_comma(&text[from..to])).unzip();
        // The rest of a line, and what is before the next item.
        let gaps: Vec<_> = gaps.iter().map(|gap| gap.split_at(gap.find('\n').map_or(0, |at| at + 1))).collect();
        let (last, found) = (spans.len(), pair_up(have.iter().map(|it| self.text.value(it, 0).ok()), wanted)?);
        let is_tall = !gaps[0].0.is_empty() && !gaps[last].0.is_empty();
        let lead = |index: usize| gaps[index].1.split_at(gaps[index].1.rfind('\n').map_or(0, |at| at + 1));
        let usual = match last {
            0 if is_tall => format!("{}  ", lead(0).1),
            0 | 1 if !is_tall => " ".into(),
            _ => lead(last - 1).1.to_owned(),
        };

        let mut out = format!("[{}", gaps[0].0);
        let mut is_gone = vec![true; last];
        found.iter().flatten().for_each(|index| is_gone[*index] = false);
        let mut gone = (0..last).filter(|index| is_gone[*index]).collect::<VecDeque<_>>();
        for (position, (item, index)) in wanted.iter().zip(found).enumerate() {
            while let Some(before) = gone.pop_front_if(|it| Some(*it) < index) {
                out.push_str(lead(before).0);
            }
            out.push_str(index.map_or("", |index| lead(index).0));
            out.push_str(match index {
                _ if position == 0 && !is_tall && last > 0 => lead(0).1,
                _ if position == 0 && !is_tall => "",
                Some(index) if index > 0 || is_tall => lead(index).1,
                _ => &usual,
            });
            out.push_str(&index.map_or_else(|| write::inline(item), |index| text[spans[index].clone()].to_owned()));
            let has_comma = position + 1 < wanted.len() || have.trailing_comma() || (last == 0 && is_tall);
            out.extend([index.map_or("", |index| spaces[index + 1]), ","].into_iter().filter(|_| has_comma));
            out.push_str(index.map_or(if is_tall { "\n" } else { "" }, |index| gaps[index + 1].0));
        }
        out.extend(gone.into_iter().map(|index| lead(index).0));
        Some(out + gaps[last].1 + "]")
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// What is between two items of an array: the spaces before the comma, and the rest without it. One in a comment stays.
fn around_comma(gap: &str) -> (&str, String) {
    let (spaces, rest) = gap.split_once(',').filter(|(before, _)| *before == indent(before)).unwrap_or(("", gap));
    let line = |line: &str| {
        let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        code.replace(',', "") + comment
    };
    (spaces, rest.split_inclusive('\n').map(line).collect())
}
