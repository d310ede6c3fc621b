//! `Concat`: an entry is a whole fragment, and bytes are joined as they are.

use std::{ops::Range, sync::Arc};

use super::{Body, Codec, Container, Digest, Document, Entry, Pieces, Split, text};
use crate::api::{Diagnostic, Value, count};

pub struct Concat {
    pub(super) separator: Option<String>,
}

impl Codec for Concat {
    fn cut_live(&self, value: &Value, _: &Pieces<'_>) -> Result<Split, Diagnostic> {
        Ok(Split::of([part(text(value)?.clone(), 1)]))
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        join(entries.iter().map(|entry| entry.text()), self.separator()).as_str().into()
    }

    fn document(&self, entries: &[&Entry]) -> Document {
        let (text, ranges) = join_with_ranges(entries.iter().map(|entry| entry.text()), self.separator());
        let breaks: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let line = |offset| count(breaks.partition_point(|at| *at < offset) + 1);
        Document::of_text(
            &text.as_str().into(),
            ranges.iter().map(|range| (line(range.start)..=line(range.end - 1), 1)),
        )
    }

    fn is_splittable(&self) -> bool {
        false
    }

    fn separator(&self) -> Option<&str> {
        self.separator.as_deref()
    }
}

pub fn digest(text: &[u8]) -> Digest {
    Digest::of("part", text)
}

pub fn part(text: Arc<str>, line: u32) -> Entry {
    Entry::new(digest(text.as_bytes()), line, Body::Part(text))
}

pub fn join<'a>(parts: impl IntoIterator<Item = &'a str>, separator: Option<&str>) -> String {
    join_with_ranges(parts, separator).0
}

/// The joined text, and where each part that is not empty lies in it.
fn join_with_ranges<'a>(
    parts: impl IntoIterator<Item = &'a str>,
    separator: Option<&str>,
) -> (String, Vec<Range<usize>>) {
    let (mut out, mut ranges, mut previous) = (String::new(), Vec::new(), None);
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if let Some(previous) = previous.replace(part) {
            out.push_str(separator.unwrap_or_else(|| if would_fuse(previous, part) { "\n" } else { "" }));
        }
        ranges.push(out.len()..out.len() + part.len());
        out.push_str(part);
    }
    (out, ranges)
}

/// Whether two parts share a line when no separator is set. Pieces of a single line are often meant to, unless two
/// words would become one.
pub fn share_a_line(before: &str, after: &str) -> bool {
    let words_meet = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
    !before.contains('\n') && !after.contains('\n') && !words_meet
}

/// Whether two parts would run together, and are not meant to.
fn would_fuse(before: &str, after: &str) -> bool {
    !before.ends_with('\n') && !after.starts_with('\n') && !after.starts_with("\r\n") && !share_a_line(before, after)
}
