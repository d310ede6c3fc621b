//! Finds which lines of a TOML text belong to which table, for the editor. Positions are in bytes.

use std::ops::Range;

use toml_edit::{Item, Table};
use toml_parser::lexer::TokenKind;

use super::read::{Text, tokens};

pub struct Layout<'t> {
    pub text: Text<'t>,
    comments: Vec<Range<usize>>,
    /// Where the line of each header starts, in order.
    headers: Vec<usize>,
}

/// The first line end that is not in a string.
pub fn line_end(text: &str) -> &'static str {
    let first = tokens(text).find(|(kind, _)| *kind == TokenKind::Newline);
    if first.is_some_and(|(_, span)| text[..span.end].ends_with("\r\n")) { "\r\n" } else { "\n" }
}

/// Gives a piece of TOML these line ends. Those in a string stay, since many programs take a CR there for text.
pub fn with_line_ends(text: &str, newline: &str) -> String {
    tokens(text).map(|(kind, span)| if kind == TokenKind::Newline { newline } else { &text[span] }).collect()
}

pub fn has_header(table: &Table) -> bool {
    !table.is_implicit() && !table.is_dotted()
}

/// The table that an item is, or those that it lists.
fn tables(item: &Item) -> impl Iterator<Item = &Table> {
    item.as_table().into_iter().chain(item.as_array_of_tables().into_iter().flatten())
}

impl<'t> Layout<'t> {
    pub fn new(text: Text<'t>, root: &Table) -> Self {
        let mut layout = Self { comments: text.comment_spans().collect(), text, headers: Vec::new() };
        layout.headers = layout.headers_below(root).iter().map(|line| line.start).collect();
        layout
    }

    pub fn slice(&self, range: Range<usize>) -> &'t str {
        &self.text.text[range]
    }

    pub fn comments_in(&self, range: &Range<usize>) -> impl Iterator<Item = &'t str> {
        let [first, end] = [range.start, range.end].map(|at| self.comments.partition_point(|span| span.start < at));
        self.comments[first..end].iter().map(|comment| self.slice(comment.clone()).trim_end())
    }

    /// The lines of each of a table's own values, dotted ones too, in order.
    pub fn value_lines(&self, table: &Table) -> Vec<Range<usize>> {
        let values = table.get_values().into_iter().filter_map(|(_, value)| value.span());
        let mut lines: Vec<_> = values.map(|span| self.text.lines(span)).collect();
        lines.sort_by_key(|line| line.start);
        lines
    }

    /// The line of a table's header. This must not be called for the root, which has none.
    pub fn header(&self, table: &Table) -> Option<Range<usize>> {
        let start = if has_header(table) { table.span()?.start } else { return None };
        Some(self.text.lines(start..start))
    }

    /// The headers of all the tables within one, in order.
    pub fn headers_below(&self, table: &Table) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for inner in table.iter().flat_map(|(_, item)| tables(item)) {
            found.extend(self.header(inner));
            found.extend(self.headers_below(inner));
        }
        found.sort_by_key(|line| line.start);
        found
    }

    fn line_above(&self, start: usize) -> Option<Range<usize>> {
        start.checked_sub(1).map(|end| self.text.lines(end..end))
    }

    /// Where the blank line above a line starts, if it has one.
    pub fn with_blank_above(&self, start: usize) -> usize {
        self.line_above(start)
            .filter(|line| self.slice(line.clone()).trim().is_empty())
            .map_or(start, |line| line.start)
    }

    /// The start of a header's lead, which is the comments right above it and a blank line above those.
    pub fn lead(&self, mut start: usize) -> usize {
        let is_comment = |line: &Range<usize>| self.comments_in(line).next() == Some(self.slice(line.clone()).trim());
        while let Some(line) = self.line_above(start).filter(is_comment) {
            start = line.start;
        }
        self.with_blank_above(start)
    }

    /// The end of the section that `at` is in, which is where the lead of the next header starts.
    pub fn end_of_section(&self, at: usize) -> usize {
        let next = self.headers.get(self.headers.partition_point(|start| *start < at));
        next.map_or(self.text.text.len(), |next| self.lead(*next))
    }

    /// From the lead of an item's first header to the end of its last table. Returns `None` if it has no header.
    pub fn extent(&self, item: &Item) -> Option<Range<usize>> {
        let headers = tables(item).flat_map(|table| self.header(table).into_iter().chain(self.headers_below(table)));
        let all = headers.reduce(|all, line| all.start.min(line.start)..all.end.max(line.end))?;
        Some(self.lead(all.start)..self.end_of_section(all.end))
    }

    /// The lines of all that is in an item: each header with the blank line above it, and as far as its last value.
    pub fn lines_of(&self, item: &Item) -> Vec<Range<usize>> {
        match item {
            Item::Value(value) => Vec::from_iter(value.span().map(|span| self.text.lines(span))),
            _ => tables(item).flat_map(|table| self.lines_of_table(table)).collect(),
        }
    }

    /// The lines to cut out in order to move a table. They include its lead, unless that is at the very top, where
    /// comments are about the whole text.
    pub fn lines_to_move(&self, table: &Table) -> Option<Vec<Range<usize>>> {
        let mut lines = self.lines_of_table(table);
        let lead = self.lead(self.header(table)?.start);
        if lead > 0 {
            lines[0].start = lead;
        }
        Some(lines)
    }

    /// Like [`Self::lines_of`] for one table. The ranges are in order, and none is within another.
    pub fn lines_of_table(&self, table: &Table) -> Vec<Range<usize>> {
        let mut found: Vec<_> = table.iter().flat_map(|(_, item)| self.lines_of(item)).collect();
        if let Some(header) = self.header(table) {
            let end = self.value_lines(table).pop().map_or(header.end, |last| last.end);
            found.push(self.with_blank_above(header.start)..end);
        }
        found.sort_by_key(|lines| (lines.start, usize::MAX - lines.end));
        found.dedup_by(|next, before| next.end <= before.end);
        found
    }
}
