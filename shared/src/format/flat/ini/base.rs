//! Reads a live INI text without knowing its program. Each line is a key, and the reader marks the lines that some
//! program could read as more of the value above, so that no new key is put between them.

use super::{comment, depth, names::header, next_statement, unclosed_quote};
use crate::format::flat::text::Key;

/// The values that some program reads from several lines.
#[derive(Default)]
pub struct LongValues {
    /// For each line, whether it is a later line of such a value.
    continuations: Vec<bool>,
    pub has_open_quote: bool,
}

impl LongValues {
    pub fn find(lines: &[&str]) -> Self {
        let mut found = Self { continuations: vec![false; lines.len()], has_open_quote: false };
        let mut at = 0;
        while let Some(start) = next_statement(lines, at) {
            at = if header(lines[start].trim()).is_some() { start + 1 } else { found.read_value(lines, start) };
        }
        found
    }

    pub fn is_continuation(&self, at: usize) -> bool {
        self.continuations.get(at) == Some(&true)
    }

    /// Follows quotes, backslashes, braces and indentation. Returns the index of the line after the value.
    fn read_value(&mut self, lines: &[&str], start: usize) -> usize {
        let first = lines[start].trim_end();
        let expects_more = first.ends_with(['=', ':', ',', '[', '{', '(', '\\']);
        let mut end = self.read_quotes(lines, start);
        let mut braces = usize::from(first.ends_with('{'));
        while let Some(next) = next_statement(lines, end) {
            let line = lines[next].trim();
            if line.starts_with('[') && (depth(lines[next]) == 0 || (!expects_more && is_plain_header(line))) {
                break;
            }
            let follows_backslash = lines[end - 1].trim_end().ends_with('\\')
                && !lines[end..next].iter().any(|line| line.trim().is_empty());
            if !follows_backslash && braces == 0 && depth(lines[next]) <= depth(lines[start]) {
                break;
            }
            braces = braces.saturating_sub(usize::from(line.starts_with('}'))) + usize::from(line.ends_with('{'));
            self.continuations[next] = true;
            end = self.read_quotes(lines, next);
        }
        end
    }

    /// Follows a quote that this line's value opens, if any. Returns the index of the line after the value.
    fn read_quotes(&mut self, lines: &[&str], at: usize) -> usize {
        let value = lines[at].split_once(['=', ':']).unwrap_or_default().1.trim_start();
        let Some(quote) = unclosed_quote(value) else { return at + 1 };
        let escaped = format!("\\{quote}");
        let count = |line: &str| line.matches(quote).count() - line.matches(&escaped).count();
        match (at + 1..lines.len()).find(|later| count(lines[*later]) > 0) {
            // Unless the next such quote stands alone and ends its line, the first was only text.
            Some(last) if count(lines[last]) % 2 == 1 && ends_with_quote(lines[last], quote) => {
                self.continuations[at + 1..=last].fill(true);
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

/// Reads any line as a key. If it ends in a backslash, a blank line after it belongs to it, since that ends its value.
pub fn key(lines: &[&str], at: usize, long_values: &LongValues) -> Key {
    let line = lines[at].trim();
    let is_continuation = long_values.is_continuation(at);
    let is_comment = |at: usize| comment(lines[at]).is_some() && !long_values.is_continuation(at);
    let (name, value) = match line.split_once(['=', ':']) {
        Some((name, value)) => (name.trim(), Some(value.trim())),
        None => (line, None),
    };
    let spelling = if is_continuation { lines[at].trim_end() } else { line };
    let next = if line.ends_with('\\') { (at + 1..lines.len()).find(|at| !is_comment(*at)) } else { None };
    let key = match next.filter(|next| lines[*next].trim().is_empty()) {
        Some(blank) => Key::new(at, name, value, &format!("{spelling}\n")).through(blank + 1),
        None => Key::new(at, name, value, spelling),
    };
    Key { is_continuation, ..key }
}
