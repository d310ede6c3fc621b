//! A value in an env file: where it ends, and whether every reader finds the same end and the same text.

use crate::{
    api::Dialect,
    format::flat::text::{SPACE, ends_in_escape, unescaped},
};

/// What a shell acts on in a value without quotes.
const SHELL_SIGNS: &str = ";&|<>()'\"\\{}~";

const UNCLEAR_BACKSLASH: &str = "programs disagree on what this backslash means; put the value in single quotes";

/// A value as it is written.
pub struct EnvValue {
    /// It includes the quotes, and not the comment.
    pub text: String,
    pub line_count: usize,
    quote: Option<char>,
    /// Why programs disagree on where the value ends, if they do.
    broken: Option<&'static str>,
}

impl EnvValue {
    /// `rest` is what follows the `=`, and `below` are the further lines of the text.
    pub fn read(dialect: Option<Dialect>, rest: &str, below: &[&str]) -> Self {
        let first = rest.trim_start_matches(SPACE);
        let mut broken = match first.chars().next() {
            Some(quote @ ('"' | '\'')) => match Self::quoted(quote, first, below) {
                Ok(raw) => return raw,
                Err(problem) => Some(problem),
            },
            _ => None,
        };
        let comment = rest.match_indices('#').find(|(at, _)| rest[..*at].ends_with(SPACE));
        let mut text = rest[..comment.map_or(rest.len(), |(at, _)| at)].trim_matches(SPACE).to_owned();
        if broken.is_none() && text.is_empty() && comment.is_some() {
            broken = Some("some programs take this comment for the value; write \"\" before it");
        }
        let mut line_count = 1;
        let mut line = rest;
        while dialect.is_none() && comment.is_none() && ends_in_escape(line) && line_count <= below.len() {
            line = below[line_count - 1];
            if !line.is_empty() {
                text.extend(["\n", line]);
            }
            line_count += 1;
        }
        Self { text, line_count, quote: None, broken }
    }

    fn quoted(quote: char, first: &str, below: &[&str]) -> Result<Self, &'static str> {
        let mut text = String::from(quote);
        for (index, line) in std::iter::once(&first[1..]).chain(below.iter().copied()).enumerate() {
            let closing = if quote == '"' { unescaped(line, &['"']).next() } else { line.find(quote) };
            let Some(end) = closing else {
                text.extend([line, "\n"]);
                continue;
            };
            let (last, after) = line.split_at(end + 1);
            let comment = after.trim_start_matches(SPACE);
            if !comment.is_empty() && !comment.starts_with('#') {
                return Err("only a comment may follow the closing quote");
            }
            text.push_str(last);
            let broken = after.starts_with('#').then_some("put a space between the closing quote and the comment");
            return Ok(Self { text, line_count: index + 1, quote: Some(quote), broken });
        }
        Err("this quote is never closed")
    }

    fn within_quotes(&self) -> &str {
        if self.quote.is_some() { &self.text[1..self.text.len() - 1] } else { &self.text }
    }

    /// The value as checks see it: without quotes and escapes, and with no variable expanded.
    pub fn meaning(&self, dialect: Option<Dialect>) -> String {
        let mut value = String::new();
        let mut chars = self.within_quotes().chars().peekable();
        while let Some(c) = chars.next() {
            let is_escape = c == '\\' && self.quote == Some('"');
            if is_escape && dialect.is_some() && chars.next_if_eq(&'n').is_some() {
                value.push('\n');
            } else if is_escape {
                value.push(chars.next_if(|next| matches!(next, '"' | '\\')).unwrap_or(c));
            } else {
                value.push(c);
            }
        }
        value
    }

    /// The quote, or `""` for none, if it decides how a program reads the text. It is then a part of the entry.
    pub fn quote_that_matters(&self) -> Option<&str> {
        let matters = self.text.contains('\\') || (self.quote == Some('\'') && self.text.contains(['$', '`']));
        matters.then(|| &self.text[..usize::from(self.quote.is_some())])
    }

    /// Why a fragment may not have this value, if it may not.
    pub fn problem(&self, dialect: Option<Dialect>) -> Option<&'static str> {
        let inner = self.within_quotes();
        if self.broken.is_some() {
            return self.broken;
        }
        if self.quote.is_some() && inner.ends_with('\\') {
            return Some("programs disagree on whether a quote after a backslash ends the value; remove the backslash");
        }
        if self.quote == Some('\'') {
            return inner.contains("${").then_some("some programs expand ${...} even in single quotes; remove it");
        }
        if inner.contains('`') || expansions(inner).any(|name| name.is_none()) {
            return Some(
                "a shell would run or expand this; write only $NAME or ${NAME}, or make it text with single quotes",
            );
        }
        match self.quote {
            Some(_) => problem_in_double_quotes(dialect, inner),
            None => problem_without_quotes(dialect, inner),
        }
    }
}

fn problem_in_double_quotes(dialect: Option<Dialect>, inner: &str) -> Option<&'static str> {
    let mut rest = inner;
    while let Some((_, after)) = rest.split_once('\\') {
        let is_agreed = match after.as_bytes() {
            // Some libraries take either pair apart, and then expand what follows.
            [b'\\', b'$', ..] | [b'$', b'{', ..] => false,
            [b'"' | b'\\' | b'$', ..] => true,
            [b'n', ..] => dialect.is_some(),
            _ => false,
        };
        if !is_agreed {
            return Some(UNCLEAR_BACKSLASH);
        }
        rest = &after[1..];
    }
    None
}

fn problem_without_quotes(dialect: Option<Dialect>, text: &str) -> Option<&'static str> {
    if text.contains('#') {
        return Some("some programs end the value at this #; put the value in quotes");
    }
    if dialect.is_some() {
        return text.contains('\\').then_some(UNCLEAR_BACKSLASH);
    }
    // The caller has checked each `${NAME}`, so only the text around them is looked at.
    let has_sign = text.split("${").enumerate().any(|(index, piece)| {
        let outside = if index == 0 { piece } else { piece.split_once('}').unwrap_or_default().1 };
        outside.contains(|c: char| c.is_whitespace() || SHELL_SIGNS.contains(c))
    });
    has_sign.then_some("a shell would act on a space or a sign in this value; put the value in quotes")
}

/// For each `$` that no backslash escapes, the name that it reads, or `None` if it is not `$NAME` or `${NAME}`.
pub fn expansions(text: &str) -> impl Iterator<Item = Option<&str>> {
    unescaped(text, &['$']).map(|at| {
        let braced = text[at + 1..].strip_prefix('{');
        let rest = braced.unwrap_or(&text[at + 1..]);
        let (name, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()));
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
        (is_name && (braced.is_none() || after.starts_with('}'))).then_some(name)
    })
}
