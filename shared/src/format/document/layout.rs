//! Finds which lines of a YAML text belong to which item or member, for the editor.
//!
//! A list or map in block style is a run of *blocks* of lines, one for each item or member, with comments and blank
//! lines between them.

use std::ops::Range;

use super::{Node, Shape, respell::landmarks};
use crate::format::{scan, spelled::without_bom};

pub(super) struct Line<'t> {
    /// The whole line, with its end.
    pub text: &'t str,
    /// What stands before its comment.
    pub code: &'t str,
    /// The comment, with the white space before it.
    pub comment: &'t str,
    /// Whether it continues a scalar that starts above. Then it is a part of a value, whatever it looks like.
    pub is_in_scalar: bool,
}

pub(super) struct Outline<'t> {
    pub lines: Vec<Line<'t>>,
    /// If the text is a part of a larger document, how many lines of that are above it.
    pub lines_above: usize,
}

/// A list or map in block style.
pub(super) struct Layout {
    pub column: usize,
    pub blocks: Vec<Block>,
    /// The comments and blank lines before the first block, and after the last.
    pub head: Range<usize>,
    pub tail: Range<usize>,
}

pub(super) struct Block {
    /// The comments and blank lines since the block before.
    pub gap: Range<usize>,
    pub lines: Range<usize>,
    /// The index of its item or member. A `<<` has none.
    pub child: Option<usize>,
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Each comment of a text, with its line.
pub fn comments(text: &str) -> Vec<(u32, &str)> {
    let lines = (1..).zip(Outline::of(without_bom(text), 0).lines);
    lines.map(|(at, line)| (at, line.comment.trim())).filter(|(_, comment)| !comment.is_empty()).collect()
}

/// An anchor, or a tag that says no more than the layout does.
fn is_property(word: &str) -> bool {
    word.starts_with('&') || matches!(word, "!!map" | "!!seq")
}

impl Line<'_> {
    pub fn has_content(&self) -> bool {
        self.is_in_scalar || !self.code.is_empty()
    }

    fn is_merge_key(&self, column: usize) -> bool {
        let code = self.code.trim_start().trim_start_matches("!!merge").trim_start();
        let is_key = code.strip_prefix("<<").is_some_and(|rest| rest.trim_start().starts_with(':'));
        is_key && !self.is_in_scalar && indent(self.text) == column
    }

    fn starts_with(&self, column: usize, word: &str) -> bool {
        !self.is_in_scalar && indent(self.text) == column && self.code.split_ascii_whitespace().next() == Some(word)
    }
}

impl<'t> Outline<'t> {
    pub fn of(text: &'t str, lines_above: usize) -> Self {
        let found = landmarks(text);
        let mut comments = found.comments.into_iter().peekable();
        let mut scalars = found.multiline_scalars.into_iter().peekable();
        let mut lines = Vec::new();
        let mut start = 0;
        for text in scan::lines_with_any_ends(text) {
            while scalars.next_if(|scalar| scalar.end <= start).is_some() {}
            let is_in_scalar = scalars.peek().is_some_and(|scalar| scalar.start < start);
            let unended = text.trim_end_matches(['\r', '\n']);
            let comment = comments.next_if(|at| *at < start + text.len());
            let code = comment.map_or(unended, |at| &text[..at - start]).trim_end_matches([' ', '\t']);
            lines.push(Line { text, code, comment: &unended[code.len()..], is_in_scalar });
            start += text.len();
        }
        Self { lines, lines_above }
    }

    /// The lines of the first document, without what introduces it.
    pub fn document(&self) -> Range<usize> {
        let is_prologue = |line: &&Line<'_>| {
            line.code.starts_with('%')
                || line.starts_with(0, "---") && line.code.split_ascii_whitespace().skip(1).all(is_property)
                || line.code.split_ascii_whitespace().all(is_property)
        };
        let is_marker = |at: &usize| ["---", "..."].iter().any(|marker| self.lines[*at].starts_with(0, marker));
        let start = self.lines.iter().take_while(is_prologue).count();
        start..(start + 1..self.lines.len()).find(is_marker).unwrap_or(self.lines.len())
    }

    /// The first of the comments that stand directly above this line, or else the line itself.
    pub fn start_with_comments(&self, line: usize) -> usize {
        let is_comment = |line: &&Line<'_>| !line.has_content() && line.comment.contains('#');
        line - self.lines[..line].iter().rev().take_while(is_comment).count()
    }

    /// The end of the block that starts at `column` in the first of these lines. An indented comment is a part of it.
    pub fn end_of_block(&self, lines: Range<usize>, column: usize) -> usize {
        let is_inside = |at: &usize| {
            let line = &self.lines[*at];
            line.has_content() || (line.comment.contains('#') && indent(line.text) > column)
        };
        lines.clone().rfind(is_inside).map_or(lines.start, |last| last + 1)
    }

    /// Returns `None` unless these lines have `node` in block style.
    pub fn layout(&self, node: &Node, lines: Range<usize>) -> Option<Layout> {
        let first = lines.clone().find(|at| self.lines[*at].has_content())?;
        let column = indent(self.lines[first].text);
        let word = self.lines[first].code.split_ascii_whitespace().find(|word| !is_property(word))?;
        if word.starts_with(['[', '{', '*']) || word == "---" {
            return None;
        }
        let is_item = |at: &usize| self.lines[*at].starts_with(column, "-");
        let is_merge_key = |at: &usize| self.lines[*at].is_merge_key(column);
        let mut starts: Vec<_> = match &node.shape {
            Shape::Scalar(_) => return None,
            Shape::List(items) => {
                let dashes: Vec<_> = lines.clone().filter(is_item).zip((0..).map(Some)).collect();
                (dashes.len() == items.len()).then_some(dashes)?
            }
            Shape::Map(members) => {
                let mut starts: Vec<_> = lines.clone().filter(is_merge_key).map(|at| (at, None)).collect();
                for (index, member) in members.iter().enumerate() {
                    let Some(at) = (member.line as usize).checked_sub(self.lines_above + 1) else { continue };
                    // What a `<<` brings in stands elsewhere, or deeper.
                    if lines.contains(&at) && indent(self.lines[at].text) == column && !is_merge_key(&at) {
                        starts.push((at, Some(index)));
                    }
                }
                starts
            }
        };
        starts.sort_unstable();
        if starts.first()?.0 != first || !starts.is_sorted_by(|a, b| a.0 < b.0) {
            return None;
        }
        let mut blocks = Vec::new();
        let mut end = first;
        for (index, (start, child)) in starts.iter().enumerate() {
            let next = starts.get(index + 1).map_or(lines.end, |(next, _)| *next);
            let block =
                Block { gap: end..*start, lines: *start..self.end_of_block(*start..next, column), child: *child };
            end = block.lines.end;
            blocks.push(block);
        }
        Some(Layout { column, blocks, head: lines.start..first, tail: end..lines.end })
    }

    /// The layout of a member's value, if that starts below its key.
    pub fn layout_below(&self, value: &Node, lines: &Range<usize>) -> Option<Layout> {
        let mut words = self.lines[lines.start].code.split_ascii_whitespace();
        let key = words.rfind(|word| word.ends_with(':') || !is_property(word))?;
        if key.ends_with(':') { self.layout(value, lines.start + 1..lines.end) } else { None }
    }

    /// The comments and blank lines of a collection that are in none of its entries.
    pub fn between_entries(&self, node: &Node, layout: &Layout, newline: &str) -> String {
        let mut out = self.text(layout.head.clone());
        for block in &layout.blocks {
            out += &self.text(block.gap.clone());
            if let (Shape::Map(members), Some(index)) = (&node.shape, block.child) {
                out += &self.around_entries(&members[index].value, &block.lines, newline);
            }
        }
        out + &self.text(layout.tail.clone())
    }

    /// Like [`Self::between_entries`] for the value of a member, and with the comment on its key.
    pub fn around_entries(&self, value: &Node, lines: &Range<usize>, newline: &str) -> String {
        let Some(layout) = self.layout_below(value, lines) else { return String::new() };
        let column = indent(self.lines[lines.start].text);
        self.only_comments(lines.start..lines.start + 1, column, newline)
            + &self.between_entries(value, &layout, newline)
    }

    /// These lines without their content. A comment that stood beside some gets a line of its own, at `column`.
    pub fn only_comments(&self, lines: Range<usize>, column: usize, newline: &str) -> String {
        let mut out = String::new();
        for line in &self.lines[lines] {
            match line.comment.trim() {
                _ if !line.has_content() => out.push_str(line.text),
                "" => {}
                comment => out.extend([&" ".repeat(column), comment, newline]),
            }
        }
        out
    }

    pub fn text(&self, lines: Range<usize>) -> String {
        self.lines[lines].iter().map(|line| line.text).collect()
    }
}
