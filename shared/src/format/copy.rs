//! `Copy`: the one entry is the whole value, which may be binary.

use super::{Body, Codec, Container, Digest, Document, Entry, Pieces, Split};
use crate::api::{Diagnostic, Value};

pub struct Whole;

impl Codec for Whole {
    fn cut_live(&self, value: &Value, _: &Pieces<'_>) -> Result<Split, Diagnostic> {
        let entry = Entry::new(Digest::of("whole", value.bytes()), 1, Body::Whole(value.clone()));
        Ok(Split::of([Entry { slot: Digest(*b"the copy"), ..entry }]))
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        if let Some(Entry { body: Body::Whole(value), .. }) = entries.first() { value.clone() } else { "".into() }
    }

    fn document(&self, entries: &[&Entry]) -> Document {
        let spans = entries.iter().zip(1..).map(|(entry, line)| (line..=u32::MAX, entry.line));
        Document::of_text(&self.write(entries, None), spans)
    }

    fn has_one_entry(&self) -> bool {
        true
    }
}
