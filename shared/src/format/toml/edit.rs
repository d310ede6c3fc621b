//! Edits a live TOML text to have the merged tree, and changes only the lines that differ.
//!
//! A table that has only other tables in it needs no header. So a header is removed with its last value, unless it
//! belongs to the base. A header above its inner tables belongs to the base if the base has anything in them. A header
//! below them may be one that cmmc added for a new value. To tell the two apart, cmmc puts a blank line between the
//! base's header and the values that it adds.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use toml_edit::{ArrayOfTables, Item, Key, Table};

use super::{
    inline,
    layout::{Layout, has_header, with_line_ends},
    read::Text,
    write,
};
use crate::format::{
    document::{Member, Node, Shape},
    scan::indentation,
    spelled::{MAX_OUTPUT, additions, by_key},
};

/// Every line of `text` must be ended. `base` is the part of `wanted` that other writers put there.
pub fn edit(text: &str, wanted: &Node, base: Option<&Node>, newline: &str) -> Option<String> {
    let source = Text::new(text);
    let document = source.parse().ok()?;
    let root = document.as_table();
    let mut editor = Editor { layout: Layout::new(source, root), splices: Vec::new(), added: 0 };
    editor.table(&Scope { have: root, wanted: wanted.members(), base, path: String::new(), dots: String::new() })?;
    if newline != "\n" {
        for splice in &mut editor.splices {
            splice.text = with_line_ends(&splice.text, newline);
        }
    }
    Some(apply(text, editor.splices))
}

/// A range of the text, and what takes its place.
pub struct Splice {
    range: Range<usize>,
    text: String,
    kind: Kind,
}

/// In one place, values go above tables, or they would become a part of the new table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Values,
    Table,
}

impl Splice {
    pub fn new(range: Range<usize>, text: String) -> Self {
        Self { range, text, kind: Kind::Values }
    }
}

/// The ranges of the splices may overlap.
pub fn apply(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end, splice.kind));
    let mut out = String::new();
    let mut copied = 0;
    for Splice { range, text: new, .. } in splices {
        out.push_str(&text[copied.min(range.start)..range.start]);
        out.push_str(if out.is_empty() { new.trim_start_matches(['\r', '\n']) } else { &new });
        copied = copied.max(range.end);
    }
    out + &text[copied..]
}

struct Editor<'t> {
    layout: Layout<'t>,
    splices: Vec<Splice>,
    /// The bytes of all new lines.
    added: usize,
}

/// One table of the text.
struct Scope<'a> {
    have: &'a Table,
    wanted: &'a [Member],
    base: Option<&'a Node>,
    /// The table's path, as a header spells it.
    path: String,
    /// What stands before a key in a table that is made of dotted keys.
    dots: String,
}

/// The members of a table that stay in the form that they have.
type Staying<'a> = HashMap<&'a str, &'a Item>;

impl Editor<'_> {
    /// Returns `None` once far more has been added than a target has room for.
    fn insert(&mut self, at: usize, text: String, kind: Kind) -> Option<()> {
        self.added += text.len();
        self.splices.push(Splice { range: at..at, text, kind });
        (self.added <= MAX_OUTPUT).then_some(())
    }

    /// Returns whether the table is left with values on lines of its own.
    fn table(&mut self, scope: &Scope<'_>) -> Option<bool> {
        let wanted = by_key(scope.wanted);
        let base = by_key(scope.base.map(Node::members).unwrap_or_default());
        let mut staying = Staying::default();
        let mut has_values = false;
        for (name, item) in scope.have {
            let Some(&value) = wanted.get(name) else {
                self.remove(item, Self::delete);
                continue;
            };
            let step = self.layout.slice(scope.have.key(name).and_then(Key::span)?);
            match (item, &value.shape, write::tables(value)) {
                (Item::Value(have), ..) => {
                    if let Some(new) = inline::edit(&self.layout.text, have, value) {
                        self.splices.push(Splice::new(have.span()?, new));
                    }
                    has_values = true;
                }
                (Item::Table(have), Shape::Map(wanted), _) if has_header(have) || !wanted.is_empty() => {
                    let dots = if have.is_dotted() { format!("{}{step}.", scope.dots) } else { String::new() };
                    let base = base.get(name).copied();
                    let path = write::join(&scope.path, step);
                    has_values |= self.table(&Scope { have, wanted, base, path, dots })? && have.is_dotted();
                }
                (Item::ArrayOfTables(have), _, Some(items)) => {
                    self.items(have, items, &write::join(&scope.path, step))?;
                }
                // An array of tables that gains an item of another kind is written anew, between brackets.
                (_, Shape::List(items), _) if !items.is_empty() => {
                    self.remove(item, Self::leave_comments);
                    continue;
                }
                _ => {
                    self.remove(item, Self::delete);
                    continue;
                }
            }
            staying.insert(name, item);
        }
        has_values |= self.add_values(scope, &staying)?;
        self.add_tables(scope, &staying)?;
        if !has_values && !scope.wanted.is_empty() {
            self.tidy_header(scope);
        }
        Some(has_values)
    }

    /// Calls `remove_lines` for the lines of each entry in `item`. The comments of the tables around the entries stay.
    fn remove(&mut self, item: &Item, remove_lines: fn(&mut Self, Range<usize>)) {
        let Item::Table(table) = item else {
            for lines in self.layout.lines_of(item) {
                remove_lines(self, lines);
            }
            return;
        };
        if let Some(header) = self.layout.header(table) {
            self.leave_comments(self.layout.with_blank_above(header.start)..header.end);
        }
        for (_, inner) in table {
            self.remove(inner, remove_lines);
        }
    }

    fn delete(&mut self, lines: Range<usize>) {
        self.splices.push(Splice::new(lines, String::new()));
    }

    fn leave_comments(&mut self, lines: Range<usize>) {
        let comments = self.layout.comments_in(&lines).flat_map(|comment| [comment, "\n"]).collect();
        self.splices.push(Splice::new(lines, comments));
    }

    fn header(&self, scope: &Scope<'_>) -> Option<Range<usize>> {
        if scope.path.is_empty() { None } else { self.layout.header(scope.have) }
    }

    fn is_below_its_tables(&self, table: &Table, header: &Range<usize>) -> bool {
        self.layout.headers_below(table).first().is_some_and(|first| first.start < header.start)
    }

    /// Where a table ends, with the tables in it.
    fn end(&self, scope: &Scope<'_>) -> usize {
        let headers = self.header(scope).into_iter().chain(self.layout.headers_below(scope.have).pop());
        self.layout.end_of_section(headers.map(|line| line.end).max().unwrap_or(usize::MAX))
    }

    /// Adds the new values that stand after a `=`, and returns whether there are any.
    fn add_values(&mut self, scope: &Scope<'_>, staying: &Staying<'_>) -> Option<bool> {
        let is_new = |member: &Member| !staying.contains_key(&*member.key.text) && !write::has_header(&member.value);
        if !scope.wanted.iter().any(is_new) {
            return Some(false);
        }
        let own = self.layout.value_lines(scope.have);
        let indent = own.first().map_or("", |line| indentation(self.layout.slice(line.clone())));
        let (otherwise, opening) = match (own.last(), self.header(scope)) {
            (Some(last), _) => (last.end, String::new()),
            (None, Some(header)) if self.is_below_its_tables(scope.have, &header) => (header.end, "\n".into()),
            (None, Some(header)) => (header.end, String::new()),
            (None, None) if scope.path.is_empty() => (self.layout.end_of_section(0), String::new()),
            (None, None) => (self.end(scope), format!("\n[{}]\n", scope.path)),
        };
        let kind = if opening.contains('[') { Kind::Table } else { Kind::Values };
        self.insert(otherwise, opening, kind)?;

        let extent = |key: &str| {
            let lines = match staying.get(key)? {
                Item::Table(table) if table.is_dotted() => self.layout.value_lines(table),
                item @ Item::Value(_) => self.layout.lines_of(item),
                _ => return None,
            };
            Some(lines.first()?.start..lines.last()?.end)
        };
        for (at, member) in additions(scope.wanted, extent, otherwise) {
            if is_new(member) {
                self.insert(at, [indent, &scope.dots, &write::pair(member), "\n"].concat(), kind)?;
            }
        }
        Some(true)
    }

    fn add_tables(&mut self, scope: &Scope<'_>, staying: &Staying<'_>) -> Option<()> {
        let is_new = |member: &Member| !staying.contains_key(&*member.key.text) && write::has_header(&member.value);
        if !scope.wanted.iter().any(is_new) {
            return Some(());
        }
        for (at, member) in additions(scope.wanted, |key| self.layout.extent(staying.get(key)?), self.end(scope)) {
            if is_new(member) {
                let mut new = String::new();
                write::body(&mut new, &scope.path, &[member]);
                self.insert(at, new, Kind::Table)?;
            }
        }
        Some(())
    }

    /// When a table loses its last value, removes what cmmc added for it: the header, or the blank line below that.
    fn tidy_header(&mut self, scope: &Scope<'_>) {
        let own = self.layout.value_lines(scope.have);
        let (Some(header), Some(first)) = (self.header(scope), own.first()) else { return };
        let is_below = self.is_below_its_tables(scope.have, &header);
        let is_ours = scope.base.is_none() || (is_below && header.end == first.start);
        if is_ours && self.layout.comments_in(&header).next().is_none() {
            self.delete(self.layout.with_blank_above(header.start)..header.end);
        } else if is_below && self.layout.with_blank_above(first.start) == header.end {
            self.delete(header.end..first.start);
        }
    }

    /// Edits an array of tables. An item that stays in order is left alone, and one that moves keeps its comments.
    fn items(&mut self, have: &ArrayOfTables, wanted: &[Node], path: &str) -> Option<()> {
        let found = inline::pair_up(have.iter().map(|item| self.layout.text.table(item, 1, 0).ok()), wanted)?;
        let headers: Vec<_> = have.iter().map(|item| self.layout.header(item)).collect::<Option<_>>()?;
        let mut extents: Vec<_> = have.iter().map(|item| self.layout.lines_of_table(item)).collect();
        let wanted_indices: HashSet<_> = found.iter().flatten().copied().collect();
        let mut stays = vec![false; extents.len()];
        // The first item of the text that has not been passed yet.
        let mut next = 0;
        // Where a new item goes, unless it takes the place of one that is removed.
        let mut at = self.layout.lead(headers.first()?.start);
        for (item, index) in wanted.iter().zip(found) {
            let mut new = String::new();
            match index {
                Some(index) if index >= next => {
                    stays[index] = true;
                    next = index + 1;
                    at = self.layout.end_of_section(extents[index].last()?.end);
                    continue;
                }
                Some(index) => {
                    extents[index] = self.layout.lines_to_move(have.get(index)?)?;
                    new.extend(extents[index].iter().map(|lines| self.layout.slice(lines.clone())));
                }
                None => write::item(&mut new, path, item),
            }
            if next == extents.len() || wanted_indices.contains(&next) {
                self.insert(at, new, Kind::Table)?;
                continue;
            }
            let start = extents[next].first()?.start;
            let has_gap = start < headers[next].start;
            self.insert(start, if has_gap { new } else { new.trim_start_matches(['\r', '\n']).into() }, Kind::Table)?;
            at = self.layout.end_of_section(extents[next].last()?.end);
            next += 1;
        }
        for lines in extents.into_iter().zip(stays).filter(|(_, stays)| !stays).flat_map(|(lines, _)| lines) {
            self.delete(lines);
        }
        Some(())
    }
}
