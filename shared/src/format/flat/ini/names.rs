//! The names of sections and keys: where they end, and which of them a program takes.

use crate::format::{
    dialect::{Form, IniRules, Names},
    flat::text::SPACE,
    scan::has_only,
};

/// Whether PHP reads this word as a constant value.
pub fn is_php_word(word: &str) -> bool {
    ["null", "yes", "no", "true", "false", "on", "off", "none"].iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// The name between the brackets, and what follows them. A `]` in quotes is a part of the name.
pub fn header(line: &str) -> Option<(&str, &str)> {
    let inner = line.strip_prefix('[')?;
    let mut is_quoted = false;
    let closes = |c: char| {
        is_quoted ^= c == '"';
        c == ']' && !is_quoted
    };
    let end = inner.find(closes).or_else(|| inner.find(']'))?;
    Some((&inner[..end], &inner[end + 1..]))
}

/// A line's key, and where its value starts if it has one.
pub fn key<'t>(rules: &IniRules, line: &'t str) -> (&'t str, Option<usize>) {
    let is_separator = |c: char| c == '=' || (c == ':' && rules.takes(Form::Colon));
    if rules.takes(Form::QuotedKey)
        && let Some(quote) = ["\"\"\"", "\"", "`"].into_iter().find(|quote| line.starts_with(quote))
        && let Some((name, rest)) = line[quote.len()..].split_once(quote)
        && let Some(value) = rest.trim_start().strip_prefix(is_separator)
    {
        return (name.trim(), Some(line.len() - value.len()));
    }
    let code = if rules.takes(Form::BareKey) { without_comment(rules, line) } else { line };
    match code.find(is_separator) {
        Some(end) => (line[..end].trim_end_matches(SPACE), Some(end + 1)),
        None => (code.trim_end_matches(SPACE), None),
    }
}

pub fn without_comment<'t>(rules: &IniRules, line: &'t str) -> &'t str {
    line[..line.find(|c| rules.comment_signs.contains(c)).unwrap_or(line.len())].trim_end_matches(SPACE)
}

pub fn check_section(rules: &IniRules, name: &str) -> Result<(), String> {
    if name.trim().is_empty() {
        return Err("this section has no name".into());
    }
    if name.trim() != name {
        return Err("remove the spaces around this section's name".into());
    }
    if let Some(sign) = name.chars().find(|c| c.is_control() || rules.not_in_section.contains(*c)) {
        return Err(format!("a section's name may not have {sign:?}"));
    }
    if rules.sections == Names::GitSection {
        let (section, subsection) = name.split_once(' ').unwrap_or((name, "\"\""));
        let inner = subsection.trim_start().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        if !has_only(section, "-.") || inner.is_none_or(|inner| inner.contains('"')) {
            return Err("write a section as [name] or [name \"subsection\"], with letters, digits and - in name".into());
        }
    } else if name.contains(']') {
        return Err("a section's name may not have ']'".into());
    }
    Ok(())
}

pub fn check_key(rules: &IniRules, name: &str, line: &str) -> Result<(), String> {
    if name.trim() != name {
        return Err("an unusual space follows this key; replace it with an ordinary one".into());
    }
    let is_read_by_go = rules.dialect.is_none() || rules.takes(Form::QuotedKey);
    if is_read_by_go && name.starts_with(['"', '`']) {
        return Err("some programs drop the quotes around a key, and others keep them; remove them".into());
    }
    if is_read_by_go && name == "-" {
        return Err("some programs number each key that is named -; give it a name".into());
    }
    if rules.dialect.is_none() && line.split_once('=').is_some_and(|(before, _)| before.contains(':')) {
        return Err("some programs end this key at the :, and others at the =; end it with = alone".into());
    }
    let Some(signs) = rules.key_signs else { return Ok(()) };
    let mut stem = name;
    if rules.keys == Names::PhpKey {
        let element = name.strip_suffix(']').and_then(|name| name.split_once('['));
        if let Some((array, index)) = element.filter(|(_, index)| has_only(index, signs)) {
            stem = array;
            if index.starts_with(|c: char| c.is_ascii_digit()) {
                return Err("write name[] for the next element of an array".into());
            }
        }
        if is_php_word(stem) {
            return Err("this word is a value to PHP, and cannot be a key".into());
        }
    }
    if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) || !has_only(stem, signs) {
        return Err(format!("a key starts with a letter, and has only letters, digits and {signs}"));
    }
    Ok(())
}
