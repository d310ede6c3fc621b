//! `Lines`: an entry is a line.

use crate::{
    digest::Digest,
    entry::{Body, Entry},
    problem::{Fault, Reason},
};

/// A lone CR ends a line too, or it could hide a second line from the rules.
fn lines(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let text = text.trim_start_matches('\u{feff}');
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).zip(1..)
}

fn entry((line, number): (&str, u32)) -> Entry {
    Entry::new(Digest::of("line", line.trim_end()), number, Body::Line(line.into()))
}

/// Every line, as it is.
pub fn split(text: &str) -> impl Iterator<Item = Entry> {
    lines(text).map(entry)
}

/// The lines that say something, without trailing spaces.
pub fn read(text: &str) -> impl Iterator<Item = Entry> {
    let clean = lines(text).map(|(line, number)| (line.trim_start_matches('\u{feff}').trim_end(), number));
    clean.filter(|(line, _)| !line.is_empty()).map(entry)
}

/// Lines are written once each, and those of two certificates would mix.
pub fn refuse_pem(entries: &[Entry]) -> Result<(), Fault> {
    let detail = "strategy Lines would take this PEM block apart; use strategy Concat, which keeps each fragment whole";
    let begin = entries.iter().find(|entry| text(entry).trim_start().starts_with("-----BEGIN"));
    begin.map_or(Ok(()), |entry| Err(Fault::new(Reason::Syntax, detail).at(entry.line)))
}

pub fn text(entry: &Entry) -> &str {
    if let Body::Line(line) = &entry.body { line } else { "" }
}

pub fn join<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    entries.flat_map(|entry| [text(entry), "\n"]).collect()
}
