//! Takes apart, for the editor, what stands between the elements of a JSON list or map: spaces, comments and a comma.

use jsonc_parser::tokens::Token;

use super::read::tokens;

/// The text from one element, or the opening bracket, to the next, or the closing bracket.
#[derive(Clone, Copy, Default)]
pub struct Gap<'t> {
    pub before_comma: &'t str,
    pub has_comma: bool,
    /// The rest of the line, if the next element is on another. It belongs to the element before.
    pub tail: &'t str,
    /// The spaces and comments before the next element.
    pub lead: &'t str,
}

impl<'t> Gap<'t> {
    pub fn of(text: &'t str) -> Self {
        let comma = tokens(text).find(|(token, _)| *token == Token::Comma).map(|(_, range)| range.start);
        let (before_comma, rest) = comma.map_or(("", text), |at| (&text[..at], &text[at + 1..]));
        let (tail, lead) = rest.split_at(end_of_line(rest).unwrap_or(0));
        Self { before_comma, has_comma: comma.is_some(), tail, lead }
    }
}

/// The position of the first line break outside comments.
fn end_of_line(text: &str) -> Option<usize> {
    let mut start = 0;
    for comment in tokens(text).map(|(_, range)| range).chain(std::iter::once(text.len()..text.len())) {
        if let Some(at) = text[start..comment.start].find(['\r', '\n']) {
            return Some(start + at);
        }
        start = comment.end;
    }
    None
}

pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// The indentation of what follows `text`, if that is on a later line than the start of `text`.
pub fn indent_after(text: &str) -> Option<&str> {
    let last_line = &text[text.rfind(['\r', '\n'])? + 1..];
    Some(crate::format::scan::indentation(last_line))
}

/// Whether text that is added to this would become a part of a `//` comment.
pub fn ends_in_line_comment(text: &str) -> bool {
    tokens(text).last().is_some_and(|(token, range)| matches!(token, Token::CommentLine(_)) && range.end == text.len())
}
