//! Makes a TOML text mean another tree, by changing only the lines of what differs.
//!
//! A table that has only other tables in it needs no header. So a header goes with its last value, unless it is the
//! base's own. Above its tables, it is the base's if the base has anything in them. Below its tables, where we too put
//! the header that a new value needs, the base's is told by a blank line that we write between it and our values.

use std::ops::Range;

use foldhash::HashMap;
use toml_edit::{ArrayOfTables, Item, Key, Table};

use super::{
    inline,
    layout::{Layout, has_header, with_line_ends},
    read::Text,
    write,
};
use crate::format::{
    document::{Member, Node, Shape, places},
    scan::indentation,
};

/// Every line of `text` ends. `base` is the part of `wanted` that is another writer's.
pub fn edit(text: &str, wanted: &Node, base: Option<&Node>, newline: &str) -> Option<String> {
    let document = Text::new(text).parse().ok()?;
    let root = document.as_table();
    let mut editor = Editor { layout: Layout::new(Text::new(text), root), splices: Vec::new(), added: 0 };
    let scope = Scope { have: root, wanted: wanted.members(), base, path: String::new(), dots: String::new() };
    editor.table(&scope)?;
    editor.splices.sort_by_key(|splice| (splice.range.start, splice.range.end, splice.has_header));
    let (mut out, mut copied) = (String::new(), 0);
    for Splice { range, text: new, .. } in editor.splices {
        out.push_str(&text[copied.min(range.start)..range.start]);
        let new = if out.is_empty() { new.trim_start_matches(['\r', '\n']) } else { &new };
        out.push_str(&with_line_ends(new, newline));
        copied = copied.max(range.end);
    }
    Some(out + &text[copied..])
}

struct Editor<'t> {
    layout: Layout<'t>,
    splices: Vec<Splice>,
    /// The bytes of all new lines.
    added: usize,
}

struct Splice {
    range: Range<usize>,
    text: String,
    /// In one place, values go above headers, or they would fall into the new table.
    has_header: bool,
}

/// One table of the text.
struct Scope<'a> {
    have: &'a Table,
    wanted: &'a [Member],
    base: Option<&'a Node>,
    /// As a header spells it.
    path: String,
    /// What stands before a key in a table that is made of dotted keys.
    dots: String,
}

/// The members of a table that stay in the form that they have.
type Staying<'a> = HashMap<&'a str, &'a Item>;

fn by_key(members: &[Member]) -> HashMap<&str, &Node> {
    members.iter().map(|member| (&*member.key.text, &member.value)).collect()
}

impl Editor<'_> {
    fn replace(&mut self, range: Range<usize>, text: String) {
        self.splices.push(Splice { range, text, has_header: false });
    }

    /// None once there is far more than a target has room for.
    fn insert(&mut self, at: usize, text: String, has_header: bool) -> Option<()> {
        self.added += text.len();
        self.splices.push(Splice { range: at..at, text, has_header });
        (self.added <= write::MAX_OUTPUT).then_some(())
    }

    /// Returns whether the table is left with values on lines of its own.
    fn table(&mut self, scope: &Scope<'_>) -> Option<bool> {
        let (wanted, base) = (by_key(scope.wanted), by_key(scope.base.map(Node::members).unwrap_or_default()));
        let (mut staying, mut has_values) = (Staying::default(), false);
        for (name, item) in scope.have {
            let Some(&value) = wanted.get(name) else {
                self.remove(item, false);
                continue;
            };
            let step = self.layout.slice(scope.have.key(name).and_then(Key::span)?);
            match (item, &value.shape, write::tables(value)) {
                (Item::Value(have), ..) => {
                    if let Some(new) = inline::edit(&self.layout.text, have, value) {
                        self.replace(have.span()?, new);
                    }
                    has_values = true;
                }
                (Item::Table(have), Shape::Map(wanted), _) if has_header(have) || !wanted.is_empty() => {
                    let dots = if have.is_dotted() { format!("{}{step}.", scope.dots) } else { String::new() };
                    let (base, path) = (base.get(name).copied(), write::join(&scope.path, step));
                    has_values |= self.table(&Scope { have, wanted, base, path, dots })? && have.is_dotted();
                }
                (Item::ArrayOfTables(have), _, Some(items)) => {
                    self.items(have, items, &write::join(&scope.path, step))?;
                }
                // An array of tables that gains an item of another kind has to go between brackets.
                (_, shape, _) => {
                    self.remove(item, matches!(shape, Shape::List(items) if !items.is_empty()));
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

    /// The comments in and on an entry go with it, unless `keeps_comments`. Those of the tables around it stay.
    fn remove(&mut self, item: &Item, keeps_comments: bool) {
        match item {
            Item::Table(table) => {
                if let Some(header) = self.layout.header(table) {
                    self.leave_comments(self.layout.with_blank_above(header.start)..header.end);
                }
                table.iter().for_each(|(_, item)| self.remove(item, keeps_comments));
            }
            _ if keeps_comments => self.layout.lines_of(item).into_iter().for_each(|lines| self.leave_comments(lines)),
            _ => self.layout.lines_of(item).into_iter().for_each(|lines| self.replace(lines, String::new())),
        }
    }

    fn leave_comments(&mut self, lines: Range<usize>) {
        let comments = self.layout.comments_in(&lines).flat_map(|comment| [comment, "\n"]).collect();
        self.replace(lines, comments);
    }

    fn header(&self, scope: &Scope<'_>) -> Option<Range<usize>> {
        if scope.path.is_empty() { None } else { self.layout.header(scope.have) }
    }

    fn is_below_its_tables(&self, table: &Table, header: &Range<usize>) -> bool {
        self.layout.headers_below(table).first().is_some_and(|first| first.start < header.start)
    }

    /// Where a table ends, with those in it.
    fn end(&self, scope: &Scope<'_>) -> usize {
        let headers = self.header(scope).into_iter().chain(self.layout.headers_below(scope.have).pop());
        self.layout.end_of_section(headers.map(|line| line.end).max().unwrap_or(usize::MAX))
    }

    /// Returns whether there are any.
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
        let has_header = opening.contains('[');
        self.insert(otherwise, opening, has_header)?;

        let extent = |member: &Member| {
            let lines = match staying.get(&*member.key.text)? {
                Item::Table(table) if table.is_dotted() => self.layout.value_lines(table),
                item @ Item::Value(_) => self.layout.lines_of(item),
                _ => return None,
            };
            Some(lines.first()?.start..lines.last()?.end)
        };
        let extents: Vec<_> = scope.wanted.iter().map(extent).collect();
        for (member, at) in scope.wanted.iter().zip(places(&extents, otherwise)) {
            if is_new(member) {
                self.insert(at, [indent, &scope.dots, &write::pair(member), "\n"].concat(), has_header)?;
            }
        }
        Some(true)
    }

    fn add_tables(&mut self, scope: &Scope<'_>, staying: &Staying<'_>) -> Option<()> {
        let is_new = |member: &Member| !staying.contains_key(&*member.key.text) && write::has_header(&member.value);
        if !scope.wanted.iter().any(is_new) {
            return Some(());
        }
        let extent = |member: &Member| self.layout.extent(staying.get(&*member.key.text)?);
        let extents: Vec<_> = scope.wanted.iter().map(extent).collect();
        for (member, at) in scope.wanted.iter().zip(places(&extents, self.end(scope))) {
            if is_new(member) {
                let mut new = String::new();
                write::body(&mut new, &scope.path, &[member]);
                self.insert(at, new, true)?;
            }
        }
        Some(())
    }

    /// Removes what was written for the values of a table that is left with none: its header, or the blank line below.
    fn tidy_header(&mut self, scope: &Scope<'_>) {
        let own = self.layout.value_lines(scope.have);
        let (Some(header), Some(first)) = (self.header(scope), own.first()) else { return };
        let is_below = self.is_below_its_tables(scope.have, &header);
        let is_ours = scope.base.is_none() || (is_below && header.end == first.start);
        if is_ours && self.layout.comments_in(&header).next().is_none() {
            self.replace(self.layout.with_blank_above(header.start)..header.end, String::new());
        } else if is_below && self.layout.with_blank_above(first.start) == header.end {
            self.replace(header.end..first.start, String::new());
        }
    }

    /// An item that stays in order is left alone. One that moves is cut and pasted, with the comments in and above it.
    fn items(&mut self, have: &ArrayOfTables, wanted: &[Node], path: &str) -> Option<()> {
        let found = inline::pair_up(have.iter().map(|item| self.layout.text.table(item, 1, 0).ok()), wanted)?;
        let headers: Vec<_> = have.iter().map(|item| self.layout.header(item)).collect::<Option<_>>()?;
        let mut extents: Vec<_> = have.iter().map(|item| self.layout.lines_of_table(item)).collect();
        let mut is_wanted = vec![false; extents.len()];
        found.iter().flatten().for_each(|index| is_wanted[*index] = true);
        let (mut stays, mut next) = (vec![false; extents.len()], 0_usize);
        // Where the next item goes that takes the place of none.
        let mut at = self.layout.lead(headers.first()?.start);
        for (item, index) in wanted.iter().zip(found) {
            let mut new = String::new();
            match index {
                Some(index) if index >= next => {
                    (stays[index], next) = (true, index + 1);
                    at = self.layout.end_of_section(extents[index].last()?.end);
                    continue;
                }
                Some(index) => {
                    // Comments at the very top are about the whole text.
                    let lead = self.layout.lead(headers[index].start);
                    if lead > 0 {
                        extents[index][0].start = lead;
                    }
                    new.extend(extents[index].iter().map(|lines| self.layout.slice(lines.clone())));
                }
                None => write::item(&mut new, path, item),
            }
            if is_wanted.get(next) != Some(&false) {
                self.insert(at, new, true)?;
                continue;
            }
            let start = extents[next].first()?.start;
            let has_gap = start < headers[next].start;
            self.insert(start, if has_gap { new } else { new.trim_start_matches(['\r', '\n']).into() }, true)?;
            at = self.layout.end_of_section(extents[next].last()?.end);
            next += 1;
        }
        let gone = extents.into_iter().zip(stays).filter(|(_, stays)| !stays).flat_map(|(lines, _)| lines);
        gone.for_each(|lines| self.replace(lines, String::new()));
        Some(())
    }
}
