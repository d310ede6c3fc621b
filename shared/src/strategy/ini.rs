//! `Ini`: sections of strings. What would run on into the next line in a common dialect is refused or fenced off.

use serde::{Deserialize, Serialize};

use super::{
    flat::{Dialect, Statement},
    spelled::{scalar, syntax},
    tree::Purpose,
};
use crate::{count::count, document::Style, problem::Fault};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ini;

impl Dialect for Ini {
    const HAS_SECTIONS: bool = true;

    fn statement(&self, lines: &[&str], at: usize, purpose: Purpose) -> Result<(Statement, usize), Fault> {
        let (line, number) = (lines[at].trim(), count(at + 1));
        let refuse = |detail| Err(syntax(number, detail));
        if line.is_empty() || self.comment(line).is_some() {
            return Ok((Statement::Nothing, 1));
        }
        if let Some(rest) = line.strip_prefix('[') {
            return match rest.split_once(']').map(|(name, rest)| (name.trim(), rest.trim())) {
                None => refuse("this section's name has no closing ]"),
                Some(("", _)) => refuse("this section has no name"),
                Some((name, _)) if name.contains(char::is_control) => refuse("this section's name is not printable"),
                Some((name, rest)) if rest.is_empty() || self.comment(rest).is_some() => {
                    Ok((Statement::Section(name.into()), 1))
                }
                Some(_) => refuse("only a comment may follow a section's ]"),
            };
        }
        let (key, value) = line.split_once(['=', ':']).map_or((line, None), |it| (it.0.trim(), Some(it.1.trim())));
        if key.is_empty() {
            return refuse("this value has no key");
        }
        if purpose == Purpose::Fragment {
            if value.into_iter().chain([key]).any(has_open_quote) {
                return refuse("a quote does not close on this line, and some programs would read on into the next");
            }
            if self.key_above(lines, at).is_some_and(|above| !line.contains('=') || above.ends_with(['=', ':'])) {
                return refuse(
                    "some programs read this indented line as more of the value above; put a value on one line",
                );
            }
        }
        // Several dialects go on after a backslash, and a blank line stops them.
        let is_fenced = line.ends_with('\\');
        let spelling = format!("{line}{}", if is_fenced { "\n" } else { "" });
        let node = match value {
            Some(value) => scalar(number, value, Style::Double, &spelling),
            None => scalar(number, "null", Style::Plain, &spelling),
        };
        let has_fence = is_fenced && lines.get(at + 1).is_some_and(|next| next.trim().is_empty());
        Ok((Statement::Key(key.into(), node), 1 + usize::from(has_fence)))
    }

    fn comment<'t>(&self, line: &'t str) -> Option<&'t str> {
        Some(line.trim_start()).filter(|line| line.starts_with([';', '#']))
    }
}

impl Ini {
    /// The key before a line, if that line is indented further.
    fn key_above<'t>(&self, lines: &[&'t str], at: usize) -> Option<&'t str> {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let above = lines[..at].iter().rfind(|line| !line.trim().is_empty() && self.comment(line).is_none());
        above.filter(|it| !it.trim_start().starts_with('[') && indent(it) < indent(lines[at])).map(|it| it.trim())
    }
}

fn has_open_quote(text: &str) -> bool {
    let quote = ["\"\"\"", "\"", "'", "`"].into_iter().find(|quote| text.starts_with(quote));
    quote.is_some_and(|quote| !text[quote.len()..].contains(quote))
}
