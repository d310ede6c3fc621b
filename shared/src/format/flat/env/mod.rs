//! `Env`: `NAME=value`, as a shell and the dotenv libraries read it, or literally.

mod value;

use value::EnvValue;

use super::text::{Author, Key, SPACE, Text};
use crate::{
    api::{Diagnostic, Dialect},
    format::scan::has_only,
};

/// The longest line that Docker and kubectl read, without its end.
const MAX_LITERAL_LINE: usize = (64 << 10) - 3;

/// The start of a line that sets a name.
struct Assignment<'t> {
    is_exported: bool,
    name: &'t str,
    /// All that follows the `=`.
    rest: &'t str,
}

impl<'t> Assignment<'t> {
    fn of(line: &'t str) -> Option<Self> {
        let (name, rest) = line.split_once('=')?;
        let name = name.trim_matches(SPACE);
        let exported = name.strip_prefix("export").filter(|rest| rest.starts_with(SPACE));
        Some(Self { is_exported: exported.is_some(), name: exported.unwrap_or(name).trim_start_matches(SPACE), rest })
    }
}

pub fn read(dialect: Option<Dialect>, lines: &[&str], author: Author) -> Result<Text, Diagnostic> {
    let mut text = Text::new(author);
    let mut at = 0;
    while at < lines.len() {
        let line = lines[at].trim_start_matches(SPACE);
        if line.is_empty() || line.starts_with('#') {
            at += 1;
            continue;
        }
        let (key, problem) = match Assignment::of(line) {
            Some(_) if dialect == Some(Dialect::Literal) => literal(line, at),
            Some(assignment) => quoted_or_plain(dialect, &assignment, lines, at),
            None => (Key::new(at, line.trim_end(), None, line), Some("expected NAME=value")),
        };
        if let Some(problem) = problem {
            author.refuse(at, problem)?;
        }
        at = key.lines.end;
        text.add_key(key)?;
    }
    Ok(text)
}

fn is_name(name: &str, signs: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && has_only(name, signs)
}

/// Reads a key whose value is the rest of its line. Also returns the reason, if a fragment may not have the key.
fn literal(line: &str, at: usize) -> (Key, Option<&'static str>) {
    let (name, value) = line.split_once('=').unwrap_or_default();
    let problem = if is_exported(line) {
        Some("the program takes `export` for a part of the name; remove it")
    } else if !is_name(name, "_.-") {
        Some("a name has letters, digits, `_`, `.` and `-`, starts with a letter or `_`, and has no space after it")
    } else if line.len() > MAX_LITERAL_LINE {
        Some("the program reads no line of 64 KiB or more")
    } else {
        None
    };
    (Key::new(at, name, Some(value), line), problem)
}

/// Reads a key whose value may be in quotes. Also returns the reason, if a fragment may not have the key.
fn quoted_or_plain(
    dialect: Option<Dialect>,
    assignment: &Assignment<'_>,
    lines: &[&str],
    at: usize,
) -> (Key, Option<&'static str>) {
    let Assignment { is_exported, name, rest } = *assignment;
    let raw = EnvValue::read(dialect, rest, &lines[at + 1..]);
    let spelling = format!("{}{name}={}", if is_exported { "export " } else { "" }, raw.text);
    let mut key = Key::new(at, name, Some(&raw.meaning(dialect)), &spelling).through(at + raw.line_count);
    key.value.tag = raw.quote_that_matters().map(Into::into);
    let problem = match dialect {
        None if !is_name(name, "_") => Some("a name has letters, digits and `_`, and starts with no digit"),
        _ if !is_name(name, "_.") => Some("a name has letters, digits, `_` and `.`, and starts with a letter or `_`"),
        _ => raw.problem(dialect),
    };
    (key, problem)
}

pub fn comment(dialect: Option<Dialect>, line: &str) -> Option<&str> {
    let line = line.trim_matches(SPACE).trim_end_matches(['\r', '\n']);
    if line.starts_with('#') {
        return Some(line);
    }
    if dialect == Some(Dialect::Literal) {
        return None;
    }
    let rest = Assignment::of(line)?.rest;
    let after = rest.trim_start_matches(SPACE).get(EnvValue::read(dialect, rest, &[]).text.len()..)?.trim_start();
    after.starts_with('#').then_some(after)
}

pub fn is_exported(spelling: &str) -> bool {
    Assignment::of(spelling).is_some_and(|assignment| assignment.is_exported)
}

/// The names that a key's value reads.
pub fn references(dialect: Option<Dialect>, spelling: &str) -> Vec<&str> {
    match spelling.split_once('=') {
        Some((_, raw)) if dialect != Some(Dialect::Literal) && !raw.starts_with('\'') => {
            value::expansions(raw).flatten().collect()
        }
        _ => Vec::new(),
    }
}
