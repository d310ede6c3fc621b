//! `Env`: one `NAME=value` on each line. Nothing is expanded, and nothing may run on into the next line.

use serde::{Deserialize, Serialize};

use super::{
    flat::{Dialect, Statement},
    spelled::{scalar, syntax},
    tree::Purpose,
};
use crate::{
    count::count,
    document::{Node, Style},
    problem::Fault,
};

const SPACE: [char; 2] = [' ', '\t'];
const OPEN: &str = "a quote does not close on this line";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Env;

impl Dialect for Env {
    /// To a shell, `export` and quotes matter.
    const MINDS_SPELLING: bool = true;

    fn statement(&self, lines: &[&str], at: usize, purpose: Purpose) -> Result<(Statement, usize), Fault> {
        let (line, number) = (lines[at].trim_matches(SPACE), count(at + 1));
        if line.is_empty() || line.starts_with('#') {
            return Ok((Statement::Nothing, 1));
        }
        let refuse = |detail| syntax(number, detail);
        let (name, rest) = line.split_once('=').ok_or_else(|| refuse("expected NAME=value"))?;
        let name = name.trim_end_matches(SPACE);
        let exported = name.strip_prefix("export").filter(|it| it.starts_with(SPACE));
        let name = exported.unwrap_or(name).trim_start_matches(SPACE);
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        if !is_name {
            return Err(refuse("a name has letters, digits, `_`, `.` and `-`, and starts with a letter or `_`"));
        }
        let (value, quote, after) = value(rest).map_err(refuse)?;
        let raw = rest[..rest.len() - after.len()].trim_start_matches(SPACE);
        let spelling = format!("{}{name}={raw}", if exported.is_some() { "export " } else { "" });
        if purpose == Purpose::Fragment && runs_on(raw) {
            let detail = "a shell would read on into the next line, for a quote or another sign; put the value \
                          in single quotes";
            return Err(refuse(detail));
        }
        // For a program that expands, the quotes then decide what the value is, so they are a part of the entry.
        let counts = raw.contains('\\') || (quote == "'" && raw.contains(['$', '`']));
        let node = Node { tag: counts.then(|| quote.into()), ..scalar(number, &value, Style::Double, &spelling) };
        Ok((Statement::Key(name.into(), node), 1))
    }

    fn comment<'t>(&self, line: &'t str) -> Option<&'t str> {
        let line = line.trim_start_matches(SPACE);
        let after = if line.starts_with('#') { line } else { value(line.split_once('=')?.1).ok()?.2.trim_start() };
        (!after.is_empty()).then_some(after)
    }
}

/// What follows a `=`: the value, its quote, and the comment with the space before it.
fn value(text: &str) -> Result<(String, &'static str, &str), &'static str> {
    let body = text.trim_start_matches(SPACE);
    let Some(quote) = ["\"", "'"].into_iter().find(|quote| body.starts_with(quote)) else {
        let comment = text.match_indices('#').find(|(at, _)| text[..*at].ends_with(SPACE));
        let value = text[..comment.map_or(text.len(), |(at, _)| at)].trim_end_matches(SPACE);
        return Ok((value.trim_start_matches(SPACE).into(), "", &text[value.len()..]));
    };
    let (mut value, mut chars) = (String::new(), body[1..].chars());
    loop {
        match chars.next().ok_or(OPEN)? {
            c if quote.starts_with(c) => break,
            '\\' if chars.as_str().starts_with('\'') && quote == "'" => {
                return Err("programs disagree on whether \\' closes the quote; use double quotes");
            }
            '\\' if chars.as_str().starts_with(['"', '\\']) && quote == "\"" => value.extend(chars.next()),
            c => value.push(c),
        }
    }
    match chars.as_str().trim_start_matches(SPACE) {
        rest if rest.is_empty() || rest.starts_with('#') => Ok((value, quote, chars.as_str())),
        _ => Err("only a comment may follow the closing quote"),
    }
}

/// Whether a shell would still wait for the end of something after this text.
fn runs_on(text: &str) -> bool {
    let (mut awaited, mut chars) = (Vec::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match (awaited.last(), c) {
            (Some(end), _) if *end == c => drop(awaited.pop()),
            (Some('\''), _) | (Some('"'), '\'') => {}
            (_, '\\') if chars.next().is_none() => return true,
            (_, '"' | '\'' | '`') => awaited.push(c),
            (None, '<') if chars.peek() == Some(&'<') => return true,
            (None, '(') => awaited.push(')'),
            (_, '$') => {
                awaited.extend(chars.next_if(|it| "({".contains(*it)).map(|it| if it == '(' { ')' } else { '}' }));
            }
            _ => {}
        }
    }
    !awaited.is_empty() || text.ends_with('|') || text.ends_with("&&")
}
