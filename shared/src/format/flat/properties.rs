//! `Properties`, as `java.util.Properties` reads them. Spring also reads several documents from one file.

use super::text::{Author, Key, Text, ends_in_escape, error_at, unescaped};
use crate::api::Diagnostic;

const SPACE: [char; 3] = [' ', '\t', '\x0c'];

pub fn read(lines: &[&str], author: Author) -> Result<Text, Diagnostic> {
    let mut text = Text::new(author);
    let mut at = 0;
    while at < lines.len() {
        let line = lines[at].trim_start_matches(SPACE);
        if matches!(lines[at].trim_end(), "#---" | "!---") {
            author.refuse(at, "to Spring this line starts another document, and documents cannot be merged")?;
            text.second_document.get_or_insert(at);
        }
        if line == "\\" && at + 1 == lines.len() {
            author.refuse(at, "Java reads this backslash as a key without a name; remove it")?;
        }
        if matches!(line, "" | "\\") || comment(line).is_some() {
            at += 1;
            continue;
        }
        let key = key(lines, at, author)?;
        if author == Author::Fragment && activates_document(&key.name) {
            return Err(error_at(at, "to Spring this key would switch every team's keys on or off; remove it"));
        }
        at = key.lines.end;
        text.add_key(key)?;
    }
    Ok(text)
}

pub fn comment(line: &str) -> Option<&str> {
    Some(line.trim_start_matches(SPACE)).filter(|line| line.starts_with(['#', '!']))
}

fn activates_document(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    name.starts_with("spring.config.activate.") || name.split('[').next() == Some("spring.profiles")
}

fn key(lines: &[&str], at: usize, author: Author) -> Result<Key, Diagnostic> {
    let last = (at..lines.len()).find(|at| !ends_in_escape(lines[*at]));
    let end = last.map_or(lines.len(), |last| last + 1);
    let mut pieces: Vec<_> =
        lines[at..end].iter().map(|line| &line[..line.len() - usize::from(ends_in_escape(line))]).collect();
    // A continuation that leads to nothing is not written, since it would lead to the next team's line.
    while pieces.pop_if(|piece| piece.trim_start_matches(SPACE).is_empty()).is_some() {}
    let logical: String = pieces.iter().map(|piece| piece.trim_start_matches(SPACE)).collect();

    let separator = unescaped(&logical, &[' ', '\t', '\x0c', '=', ':']).next();
    let (name, rest) = logical.split_at(separator.unwrap_or(logical.len()));
    let rest = rest.trim_start_matches(SPACE);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(SPACE);
    let (name, value) = match (unescape(name), unescape(value)) {
        (Some(name), Some(value)) => (name, value),
        _ if author == Author::Live => (name.into(), value.into()),
        _ => return Err(error_at(at, "\\u needs four hex digits after it; write a backslash as \\\\")),
    };
    Ok(Key::new(at, &name, Some(&value), pieces.join("\\\n").trim_start_matches(SPACE)).through(end))
}

/// Returns `None` if a `\u` is not followed by four hex digits.
fn unescape(text: &str) -> Option<String> {
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let c = match if c == '\\' { chars.next() } else { None } {
            None => c,
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            Some('u') => {
                let unit = (0..4).try_fold(0, |unit, _| Some(unit * 16 + chars.next()?.to_digit(16)?))?;
                units.push(u16::try_from(unit).ok()?);
                continue;
            }
            Some(other) => other,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}
