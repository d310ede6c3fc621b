//! Turns a layout into the text of the next value, and reads that back. It is here and not in `plan::render`, because
//! admission has to measure and check that text.

use std::{cell::OnceCell, sync::Arc};

use super::{Contributor, FixedEntries, contributor::Placed};
use crate::{
    api::{Diagnostic, Value},
    format::{Digest, Entry, Split, comments, has_exactly},
};

pub struct RenderedValue {
    /// The layout that this is the text of.
    layout: Vec<(Digest, Contributor)>,
    pub value: Value,
    /// `value` as its format reads it. A value that turns out to be too large is never parsed for this.
    parsed: OnceCell<Result<Arc<Split>, Diagnostic>>,
}

impl RenderedValue {
    pub fn is_of(&self, placed: &[Placed<'_>]) -> bool {
        placed.iter().map(|(entry, contributor)| (entry.digest, *contributor)).eq(self.layout.iter().copied())
    }

    /// The entries that the value really has.
    pub fn read_back<'a>(&'a self, fixed: &'a FixedEntries<'_>) -> Result<&'a [Entry], &'a Diagnostic> {
        match &fixed.live {
            Some((live, split)) if **live == self.value => Ok(&split.entries),
            _ => Ok(&self.parsed.get_or_init(|| fixed.format.shared_split(&self.value)).as_ref()?.entries),
        }
    }
}

pub fn render(fixed: &FixedEntries<'_>, placed: &[Placed<'_>]) -> RenderedValue {
    let numbered = placed.iter().map(|(entry, contributor)| (*entry, contributor.number()));
    RenderedValue {
        layout: placed.iter().map(|(entry, contributor)| (entry.digest, *contributor)).collect(),
        value: fixed.format.in_source_order(best_text(fixed, placed), numbered),
        parsed: OnceCell::new(),
    }
}

/// In order of preference: the live value as it is, the base's own text, an edited template, and a new text.
fn best_text(fixed: &FixedEntries<'_>, placed: &[Placed<'_>]) -> Value {
    let format = fixed.format;
    let mut entries = Vec::with_capacity(placed.len());
    let mut base = Vec::new();
    let mut same_spelling = Vec::with_capacity(placed.len());
    for &(entry, contributor) in placed {
        entries.push(entry);
        if contributor.is_base() {
            base.push(entry);
        }
        if contributor.is_base() || !is_respelled(fixed, entry) {
            same_spelling.push(entry);
        }
    }
    let is_only_base = base.len() == entries.len();
    let respells = same_spelling.len() < entries.len();

    if let Some((live, split)) = &fixed.live
        && !respells
        && has_exactly(&split.entries, entries.iter().copied())
    {
        let present: Vec<_> = split.entries.iter().filter(|entry| !entry.latent).collect();
        if is_only_base || (format.is_own_syntax(live) && format.is_written_as(&present, &entries)) {
            return (*live).clone();
        }
    }
    let tidied = |text: &str| {
        if fixed.has_adopted { comments::without_those_of_leaving(format, &text.into(), &entries) } else { None }
    };
    if let Some(text) = fixed.base_text
        && is_only_base
        && !entries.is_empty()
    {
        return match &fixed.live {
            Some((live, split)) if fixed.follows_layout => {
                format.restore(live.text().and_then(tidied).as_ref().unwrap_or(live), split, &entries, text)
            }
            _ => text.clone(),
        };
    }
    let edit = |text: &str, entries: &[&Entry]| format.edit_beside(&base, text, entries, fixed.container);
    // An editor leaves an equal entry as it is, so one that needs another spelling is taken out first.
    let edited = fixed.templates.iter().find_map(|text| {
        let tidied = tidied(text);
        let text = tidied.as_ref().and_then(Value::text).unwrap_or(text);
        if respells { edit(edit(text, &same_spelling)?.text()?, &entries) } else { edit(text, &entries) }
    });
    let value = edited.unwrap_or_else(|| format.write(&entries, fixed.container));
    comments::with_comments_of(format, fixed.new_footer, |_| true, &value).unwrap_or(value)
}

/// Whether the live value spells this entry otherwise, and the source of that spelling may have dropped it.
fn is_respelled(fixed: &FixedEntries<'_>, entry: &Entry) -> bool {
    let text = |entry| fixed.format.write(&[entry], None);
    fixed.dropped.get(&entry.digest).is_some_and(|live| text(live) != text(entry))
}
