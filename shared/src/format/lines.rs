//! `Lines`: an entry is a line.

use super::{
    Body, Codec, Container, Digest, Document, Entry, MAX_ENTRIES, Pieces, Split,
    document::{Node, Shape},
    text,
};
use crate::api::{Diagnostic, Reason, Value};

pub struct Lines;

impl Codec for Lines {
    fn cut_live(&self, value: &Value, _: &Pieces<'_>) -> Result<Split, Diagnostic> {
        Ok(Split::of(lines(text(value)?).map(entry)))
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        Ok(Split::of(filled_lines(text(value)?).take(MAX_ENTRIES + 1).map(entry)))
    }

    /// A fragment is a set of lines, so those of two certificates would mix.
    fn cut_fragment(&self, value: &Value) -> Result<Split, Diagnostic> {
        let mut split = self.cut_given(value)?;
        split.refuse_too_many()?;
        if let Some(begin) = split.entries.iter().find(|entry| entry.text().trim_start().starts_with("-----BEGIN")) {
            let detail =
                "strategy Lines would take this PEM block apart; use strategy Concat or Pem, which keep it whole";
            return Err(Diagnostic::new(Reason::Syntax, detail).at(begin.line));
        }
        split.number_copies();
        split.drop_repeats(|_| true, "this repeats a line above, and strategy Lines writes each line once");
        Ok(split)
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        entries.iter().flat_map(|entry| [entry.text(), "\n"]).collect::<String>().as_str().into()
    }

    fn document(&self, entries: &[&Entry]) -> Document {
        let spans = entries.iter().zip(1..).map(|(entry, line)| (line..=line, entry.line));
        Document::of_text(&self.write(entries, None), spans)
    }

    fn subject(&self, entries: &[&Entry]) -> Option<Node> {
        Some(Node::new(1, Shape::List(entries.iter().map(|entry| Node::string(entry.line, entry.text())).collect())))
    }

    fn looks_empty(&self, text: &str) -> bool {
        filled_lines(text).next().is_none()
    }

    fn is_positional(&self) -> bool {
        true
    }
}

/// A lone CR ends a line too, or it could hide a second line from the rules.
fn lines(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let text = text.trim_start_matches('\u{feff}');
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).zip(1..)
}

fn entry((line, number): (&str, u32)) -> Entry {
    Entry::new(Digest::of("line", line.trim_end()), number, Body::Line(line.into()))
}

/// The lines that say something, without trailing spaces.
fn filled_lines(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let clean = lines(text).map(|(line, number)| (line.trim_start_matches('\u{feff}').trim_end(), number));
    clean.filter(|(line, _)| !line.is_empty())
}
