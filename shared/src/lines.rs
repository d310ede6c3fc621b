//! The lines of a long text, found several times as fast as `str` finds them.

use memchr::memchr_iter;

/// Each with its `\n`, as `split_inclusive` gives them.
pub fn ended(text: &str) -> impl Iterator<Item = &str> + Clone {
    let unended = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let ends = memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain(unended);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

/// As far as the end of the last line that has `sign`.
pub fn through_last(text: &str, sign: char) -> &str {
    text.rfind(sign).map_or("", |at| text[at..].find('\n').map_or(text, |end| &text[..=at + end]))
}
