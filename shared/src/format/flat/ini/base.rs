//! Reads another writer's file without knowing its program: line by line, and with an eye on what any program could
//! read as one value.

use super::{comment, depth, names::header, next_statement};
use crate::format::flat::text::Key;

const QUOTES: [&str; 4] = ["\"\"\"", "`", "\"", "'"];

/// The values that some program reads from several lines.
#[derive(Default)]
pub struct LongValues {
    /// For each line, whether it is a later line of such a value.
    inside: Vec<bool>,
    pub has_open_quote: bool,
}

impl LongValues {
    pub fn find(lines: &[&str]) -> Self {
        let mut found = Self { inside: vec![false; lines.len()], has_open_quote: false };
        let mut at = 0;
        while let Some(start) = next_statement(lines, at) {
            at = if header(lines[start].trim()).is_some() { start + 1 } else { found.read_value(lines, start) };
        }
        found
    }

    pub fn is_inside(&self, at: usize) -> bool {
        self.inside.get(at) == Some(&true)
    }

    /// Follows quotes, backslashes, braces and indentation. Returns the index of the line after the value.
    fn read_value(&mut self, lines: &[&str], start: usize) -> usize {
        let first = lines[start].trim_end();
        let expects_more = first.ends_with(['=', ':', ',', '[', '{', '(', '\\']);
        let (mut end, mut braces) = (self.read_quotes(lines, start), usize::from(first.ends_with('{')));
        while let Some(next) = next_statement(lines, end) {
            let (line, is_indented) = (lines[next].trim(), depth(lines[next]) > 0);
            if line.starts_with('[') && (!is_indented || (!expects_more && is_plain_header(line))) {
                break;
            }
            let follows_backslash = lines[end - 1].trim_end().ends_with('\\')
                && !lines[end..next].iter().any(|line| line.trim().is_empty());
            if !follows_backslash && braces == 0 && depth(lines[next]) <= depth(lines[start]) {
                break;
            }
            braces = braces.saturating_sub(usize::from(line.starts_with('}'))) + usize::from(line.ends_with('{'));
            self.inside[next] = true;
            end = self.read_quotes(lines, next);
        }
        end
    }

    /// Returns the index of the line after the one that closes a quote which this line's value opens.
    fn read_quotes(&mut self, lines: &[&str], at: usize) -> usize {
        let value = lines[at].split_once(['=', ':']).unwrap_or_default().1.trim_start();
        let opened = QUOTES.into_iter().find(|quote| value.starts_with(quote));
        let Some(quote) = opened.filter(|quote| !value[quote.len()..].contains(quote)) else { return at + 1 };
        let count = |line: &str| line.matches(quote).count() - line.matches(&format!("\\{quote}")).count();
        match (at + 1..lines.len()).find(|later| count(lines[*later]) > 0) {
            // Unless the next such quote stands alone and ends its line, the first was only text.
            Some(last) if count(lines[last]) % 2 == 1 && ends_with_quote(lines[last], quote) => {
                self.inside[at + 1..=last].fill(true);
                last + 1
            }
            Some(_) => at + 1,
            None => {
                self.has_open_quote = true;
                at + 1
            }
        }
    }
}

fn ends_with_quote(line: &str, quote: &str) -> bool {
    line.rsplit_once(quote).is_some_and(|(_, after)| after.trim().is_empty() || comment(after).is_some())
}

/// Whether it looks more like `[remote "origin"]` than like `["a", "b"]`.
fn is_plain_header(line: &str) -> bool {
    header(line).is_some_and(|(name, rest)| {
        name.trim_start().starts_with(char::is_alphabetic) && !name.contains(',') && !rest.contains([',', ']'])
    })
}

/// Any line is a key. One that ends in a backslash has the next blank line too, which ends its value.
pub fn key(lines: &[&str], at: usize, long_values: &LongValues) -> Key {
    let (line, is_inside) = (lines[at].trim(), long_values.is_inside(at));
    let is_comment = |at: usize| comment(lines[at]).is_some() && !long_values.is_inside(at);
    let (name, value) = match line.split_once(['=', ':']) {
        Some((name, value)) => (name.trim(), Some(value.trim())),
        None => (line, None),
    };
    let next = if line.ends_with('\\') { (at + 1..lines.len()).find(|at| !is_comment(*at)) } else { None };
    let fence = next.filter(|next| lines[*next].trim().is_empty());
    let spelling =
        [if is_inside { lines[at].trim_end() } else { line }, if fence.is_some() { "\n" } else { "" }].concat();
    Key { is_inside, ..Key::new(at, name, value, &spelling).through(fence.unwrap_or(at) + 1) }
}
