//! `Concat`: an entry is a whole fragment, and bytes are joined as they are.

use std::{ops::Range, sync::Arc};

use crate::{
    digest::Digest,
    entry::{Body, Entry},
};

pub fn digest(text: &[u8]) -> Digest {
    Digest::of("part", text)
}

pub fn part(text: Arc<str>, line: u32) -> Entry {
    Entry::new(digest(text.as_bytes()), line, Body::Part(text))
}

pub fn text(entry: &Entry) -> &str {
    if let Body::Part(text) = &entry.body { text } else { "" }
}

pub fn join<'a>(parts: impl IntoIterator<Item = &'a str>, separator: Option<&str>) -> String {
    join_with_ranges(parts, separator).0
}

/// The joined text, and where each part that is not empty lies in it.
pub fn join_with_ranges<'a>(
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

/// Whether two parts share a line when no separator is set. Pieces of a single line are often meant to.
pub fn share_a_line(before: &str, after: &str) -> bool {
    !before.contains('\n') && !after.contains('\n')
}

/// Whether two parts that are made of lines would share one.
fn would_fuse(before: &str, after: &str) -> bool {
    !before.ends_with('\n') && !after.starts_with('\n') && !after.starts_with("\r\n") && !share_a_line(before, after)
}
