//! Scans text for lines and characters. It finds the lines of a long text several times as fast as `str` does.

use memchr::memchr_iter;

/// The lines of `text`, each with its `\n`, as `split_inclusive` gives them.
pub fn lines_with_ends(text: &str) -> impl Iterator<Item = &str> + Clone {
    let unended = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let ends = memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain(unended);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

/// Like [`lines_with_ends`], but a lone CR also ends a line. Otherwise it could hide a second line from the rules.
pub fn lines_with_any_ends(text: &str) -> Vec<&str> {
    if !text.contains('\r') {
        return lines_with_ends(text).collect();
    }
    let mut lines = Vec::new();
    for mut line in lines_with_ends(text) {
        while let Some(at) = line.find('\r').filter(|at| !matches!(&line[at + 1..], "\n" | "")) {
            lines.push(&line[..=at]);
            line = &line[at + 1..];
        }
        lines.push(line);
    }
    lines
}

/// The line end for new lines: CRLF if all lines have it.
pub fn usual_newline(text: &str) -> &'static str {
    if text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count() { "\r\n" } else { "\n" }
}

/// The spaces and tabs that a line starts with.
pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Whether `text` has only ASCII letters, digits and the characters of `signs`.
pub fn has_only(text: &str, signs: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

/// The start of `text`, up to the end of the last line that has `sign`.
pub fn through_last(text: &str, sign: char) -> &str {
    text.rfind(sign).map_or("", |at| text[at..].find('\n').map_or(text, |end| &text[..=at + end]))
}
