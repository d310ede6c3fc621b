//! Which values a comment marks, under `encrypted_comment_regex` or `unencrypted_comment_regex`.
//!
//! A tree has no comments, so the text is read again. A comment at the end of a line marks the innermost key or item
//! that starts there. One on a line of its own marks the next key or item, unless the next line is indented less.

use std::{cmp::Reverse, ops::RangeInclusive};

use granit_parser::{Event, Parser, Span, StructureStyle};

use super::{not_sops, pattern::Pattern, problem};
use crate::api::{Diagnostic, count};

/// The lines of the marked keys and items: in order, and none within another.
#[derive(Default)]
pub struct MarkedLines(Vec<RangeInclusive<u32>>);

impl MarkedLines {
    pub fn of(yaml: &str, pattern: &Pattern) -> Result<Self, Diagnostic> {
        let layout = Layout::of(yaml, pattern)?;
        if let Some(line) = layout.unsupported
            && !layout.comments.is_empty()
        {
            let detail = "comments say what is encrypted, which is not supported with aliases or values in brackets";
            return Err(problem(detail).at(line));
        }
        let lines: Vec<_> = yaml.lines().collect();
        let indents = next_indents(&lines);
        let mut marked = Vec::new();
        for comment in &layout.comments {
            let line = lines.get((comment.line as usize).saturating_sub(1)).copied().unwrap_or_default();
            let stands_alone = line.chars().take(comment.column).all(|c| matches!(c, ' ' | '\t' | '-'));
            let (above, below) =
                layout.entries.split_at(layout.entries.partition_point(|entry| entry.start.line <= comment.line));
            let entry = if stands_alone {
                let mut next = below.iter().take_while(|entry| entry.start.line == below[0].start.line);
                let is_above = indents.get(comment.line as usize).is_some_and(|indent| *indent >= comment.column);
                next.find(|entry| is_above && entry.start.column >= comment.column)
            } else {
                above.last()
            };
            marked.extend(entry.map(|entry| entry.start.line..=entry.last_line));
        }
        marked.sort_by_key(|lines| (*lines.start(), Reverse(*lines.end())));
        marked.dedup_by(|inner, outer| inner.end() <= outer.end());
        Ok(Self(marked))
    }

    pub fn contains(&self, line: u32) -> bool {
        self.0.get(self.0.partition_point(|lines| *lines.end() < line)).is_some_and(|lines| lines.contains(&line))
    }
}

/// For each line, the indentation of the first line from there on that is neither blank nor a comment.
fn next_indents(lines: &[&str]) -> Vec<usize> {
    let mut indents = vec![0; lines.len()];
    let mut next = 0;
    for (indent, line) in indents.iter_mut().zip(lines).rev() {
        let text = line.trim_start_matches([' ', '\t']);
        if !text.is_empty() && !text.starts_with('#') {
            next = line.len() - text.len();
        }
        *indent = next;
    }
    indents
}

#[derive(Clone, Copy)]
struct Position {
    line: u32,
    column: usize,
}

/// A key with its value, or a list item with its dash.
struct Entry {
    start: Position,
    /// Where its last scalar starts.
    last_line: u32,
}

/// A collection whose end has not been read yet.
struct Collection {
    is_map: bool,
    in_brackets: bool,
    column: usize,
    children: usize,
    /// The index of its latest entry.
    entry: Option<usize>,
}

#[derive(Default)]
struct Layout {
    entries: Vec<Entry>,
    /// The comments that match the pattern.
    comments: Vec<Position>,
    /// The first line with an alias or a value in brackets. sops writes neither, and there a line is not one value.
    unsupported: Option<u32>,
    open: Vec<Collection>,
    last_line: u32,
}

impl Layout {
    fn of(yaml: &str, pattern: &Pattern) -> Result<Self, Diagnostic> {
        let mut layout = Self::default();
        let mut parser = Parser::new_from_str_with_options(yaml, granit_parser::options! { emit_comments: true });
        while let Some(next) = parser.next_event() {
            let (event, span) = next.map_err(|_| not_sops())?;
            match event {
                Event::StreamEnd { .. } => break,
                Event::Comment { value, .. } if pattern.is_match(&value)? => layout.comments.push(position(span)),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    layout.end_entry();
                    layout.open.pop();
                }
                event if event.is_node() => layout.node(&event, position(span)),
                _ => {}
            }
        }
        Ok(layout)
    }

    fn node(&mut self, event: &Event<'_>, at: Position) {
        if matches!(event, Event::Alias { .. }) || self.open.last().is_some_and(|parent| parent.in_brackets) {
            self.unsupported.get_or_insert(at.line);
        }
        if self.open.last().is_some_and(|parent| !parent.is_map || parent.children.is_multiple_of(2)) {
            self.end_entry();
            if let Some(parent) = self.open.last_mut() {
                parent.entry = Some(self.entries.len());
                self.entries.push(Entry { start: Position { column: parent.column, ..at }, last_line: at.line });
            }
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
        }
        self.last_line = at.line;
        if let Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } = event {
            let is_map = matches!(event, Event::MappingStart { .. });
            let in_brackets = *style == StructureStyle::Flow;
            self.open.push(Collection { is_map, in_brackets, column: at.column, children: 0, entry: None });
        }
    }

    fn end_entry(&mut self) {
        if let Some(index) = self.open.last().and_then(|parent| parent.entry) {
            self.entries[index].last_line = self.last_line;
        }
    }
}

fn position(span: Span) -> Position {
    Position { line: count(span.start.line()), column: span.start.col() }
}
