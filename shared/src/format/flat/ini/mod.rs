//! `Ini`: sections of keys with string values. The dialect's [`IniRules`] decide how a text is read.

mod base;
mod names;
mod value;

use foldhash::HashSet;
use names::{check_key, check_section, header};
use value::IniValue;

use super::text::{Author, Key, SPACE, Text, error_at, refuse_invisible};
use crate::{
    api::Diagnostic,
    format::{
        dialect::{DefaultSection, Form, IniRules},
        document::{Scalar, Style},
    },
};

const DEFAULT: &str = "DEFAULT";

struct Reader<'t> {
    rules: &'t IniRules,
    lines: &'t [&'t str],
    author: Author,
    text: Text,
    /// The sections so far, if the dialect lets each be opened only once.
    sections: HashSet<String>,
}

pub fn read(rules: &IniRules, lines: &[&str], author: Author) -> Result<Text, Diagnostic> {
    let mut reader = Reader { rules, lines, author, text: Text::new(author), sections: HashSet::default() };
    let long_values = if author == Author::Live { base::LongValues::find(lines) } else { base::LongValues::default() };
    reader.text.ends_in_a_value = long_values.has_open_quote;
    let mut at = 0;
    while at < lines.len() {
        let line = lines[at].trim();
        let is_continuation = long_values.is_continuation(at);
        if author != Author::Live {
            reader.check_start(at)?;
        }
        // Without a dialect, a line that some program reads as more of a value is neither a header nor a comment.
        let is_value = is_continuation && rules.dialect.is_none();
        if line.is_empty() || (comment(line).is_some() && !is_value) || (!is_value && reader.add_header(at)?) {
            at += 1;
            continue;
        }
        let key = match (rules.dialect, author) {
            (None, Author::Live) => base::key(lines, at, &long_values),
            _ => Key { is_continuation, ..reader.key(at)? },
        };
        at = key.lines.end;
        reader.text.add_key(key)?;
    }
    Ok(reader.text)
}

pub fn comment(line: &str) -> Option<&str> {
    Some(line.trim_start()).filter(|line| line.starts_with([';', '#']))
}

/// How many characters a line is indented by, as Python counts them.
fn depth(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).count()
}

/// The first line from `at` on that is neither blank nor a comment.
fn next_statement(lines: &[&str], at: usize) -> Option<usize> {
    (at..lines.len()).find(|at| !lines[*at].trim().is_empty() && comment(lines[*at]).is_none())
}

/// The quote that a value starts with, if the value does not close it.
fn unclosed_quote(value: &str) -> Option<&'static str> {
    let quote = ["\"\"\"", "\"", "'", "`"].into_iter().find(|quote| value.starts_with(quote))?;
    if value[quote.len()..].contains(quote) { None } else { Some(quote) }
}

impl Reader<'_> {
    /// Whether the names of keys are checked. Without a dialect, the owner knows what the program takes in `init`.
    fn checks_names(&self) -> bool {
        self.author == Author::Fragment || (self.author == Author::Owner && self.rules.dialect.is_some())
    }

    fn check_start(&self, at: usize) -> Result<(), Diagnostic> {
        let line = self.lines[at].trim_start_matches(SPACE);
        if line.starts_with(char::is_whitespace) {
            return Err(error_at(at, "this line starts with an unusual space; replace it with an ordinary one"));
        }
        if line.starts_with('#') && self.rules.takes(Form::Expression) {
            return Err(error_at(at, "PHP does not read this as a comment; start it with ;"));
        }
        Ok(())
    }

    /// Returns whether the line is a header.
    fn add_header(&mut self, at: usize) -> Result<bool, Diagnostic> {
        let line = self.lines[at].trim();
        let rules = self.rules;
        let is_lenient = self.author == Author::Live;
        let (name, rest) = match header(line) {
            Some(parts) => parts,
            None if is_lenient || !line.starts_with('[') => return Ok(false),
            None => return Err(error_at(at, "this section's name has no closing ]")),
        };
        let name = if rules.dialect.is_none() && !self.checks_names() { name.trim() } else { name };
        if !is_lenient {
            refuse_invisible(at, name)?;
            if !rest.trim().is_empty() && comment(rest).is_none() {
                return Err(error_at(at, "only a comment may follow a section's ]"));
            }
            check_section(rules, name).map_err(|detail| error_at(at, detail))?;
            if rules.takes(Form::SectionOnce) && !self.sections.insert(name.into()) {
                return Err(error_at(at, "this section is opened twice; put its keys together"));
            }
        }
        let spelling = Some(name.to_owned().into());
        let section = match (name, rules.default_section) {
            (DEFAULT, DefaultSection::Top) => None,
            (DEFAULT, DefaultSection::OwnersOnly) if self.author == Author::Fragment => {
                return Err(error_at(at, "[DEFAULT] can reach the sections of other teams; use a section of your own"));
            }
            _ => Some(Scalar { spelling, ..Scalar::new(&rules.sections.canonical(name), Style::Double) }),
        };
        self.text.add_header(at, section)?;
        // Git reads a key on the header's own line.
        if comment(rest).is_none()
            && let Some((name, value)) = rest.split_once('=')
        {
            self.text.add_key(Key::new(at, &rules.keys.canonical(name.trim()), Some(value.trim()), rest.trim()))?;
        }
        Ok(true)
    }

    fn key(&mut self, at: usize) -> Result<Key, Diagnostic> {
        let rules = self.rules;
        let line = self.lines[at].trim_start();
        let (name, value_start) = names::key(rules, line);
        if name.is_empty() {
            self.author.refuse(at, "this value has no key")?;
        }
        if self.checks_names() {
            if line.starts_with("!include") {
                return Err(error_at(at, "only the base may include other files"));
            }
            let is_at_top = self.text.blocks.len() == 1;
            if is_at_top && !rules.takes(Form::TopKey) {
                return Err(error_at(at, "a key needs a [section] above it"));
            }
            if value_start.is_none() && !rules.takes(Form::BareKey) {
                let detail = "some programs refuse the whole file for a key without a value; write key = value";
                return Err(error_at(at, detail));
            }
            check_key(rules, name, line).map_err(|detail| error_at(at, detail))?;
        }
        let name = rules.keys.canonical(name.trim());
        let Some(value_start) = value_start else {
            return Ok(Key::new(at, &name, None, names::without_comment(rules, line)));
        };
        let value = IniValue::read(rules, self.lines, at, value_start);
        self.text.ends_in_a_value |= value.is_open;
        match value.problem {
            Some(problem) if self.author != Author::Live => Err(problem),
            _ => {
                let mut key = Key::new(at, &name, Some(&value.text), &value.spelling).through(value.end);
                key.value.tag = value.quote.map(Into::into);
                Ok(key)
            }
        }
    }
}
