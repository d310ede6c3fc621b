//! `Properties`, as `java.util.Properties` reads them.

use serde::{Deserialize, Serialize};

use super::{
    flat::{Dialect, Statement},
    spelled::{scalar, syntax},
    tree::Purpose,
};
use crate::{count::count, document::Style, problem::Fault};

const SPACE: [char; 3] = [' ', '\t', '\x0c'];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Properties;

impl Dialect for Properties {
    fn statement(&self, lines: &[&str], at: usize, _: Purpose) -> Result<(Statement, usize), Fault> {
        let first = lines[at].trim_start_matches(SPACE);
        if matches!(first, "" | "\\") || self.comment(first).is_some() {
            return Ok((Statement::Nothing, 1));
        }
        let height =
            lines[at..].iter().position(|line| continued(line).is_none()).map_or(lines.len() - at, |it| it + 1);
        let mut pieces: Vec<_> = lines[at..at + height].iter().map(|line| continued(line).unwrap_or(line)).collect();
        // A continuation that leads to nothing is not written, since it would lead to the next team's line.
        while pieces.pop_if(|piece| piece.trim_start_matches(SPACE).is_empty()).is_some() {}
        let logical: String = pieces.iter().map(|piece| piece.trim_start_matches(SPACE)).collect();

        let mut is_escaped = false;
        let is_end = |c: char| {
            let is_end = !is_escaped && (SPACE.contains(&c) || matches!(c, '=' | ':'));
            is_escaped = !is_escaped && c == '\\';
            is_end
        };
        let (key, rest) = logical.split_at(logical.find(is_end).unwrap_or(logical.len()));
        let rest = rest.trim_start_matches(SPACE);
        let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(SPACE);
        let number = count(at + 1);
        let (key, value) = (unescape(key).zip(unescape(value)))
            .ok_or_else(|| syntax(number, "\\u needs four hex digits after it; write a backslash as \\\\"))?;
        let node = scalar(number, &value, Style::Double, pieces.join("\\\n").trim_start_matches(SPACE));
        Ok((Statement::Key(key.into(), node), height))
    }

    fn comment<'t>(&self, line: &'t str) -> Option<&'t str> {
        Some(line.trim_start_matches(SPACE)).filter(|line| line.starts_with(['#', '!']))
    }
}

/// The line without its last backslash, if that joins it to the next.
fn continued(line: &str) -> Option<&str> {
    line.strip_suffix('\\').filter(|_| (line.len() - line.trim_end_matches('\\').len()) % 2 == 1)
}

fn unescape(text: &str) -> Option<String> {
    let (mut units, mut chars) = (Vec::with_capacity(text.len()), text.chars());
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
