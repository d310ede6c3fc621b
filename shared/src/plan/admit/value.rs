//! The text for a layout. The best is the live value as it is, then that value edited, and last a new one.

use super::{Contributor, FixedEntries};
use crate::{
    api::Value,
    format::{Entry, says},
};

impl FixedEntries<'_> {
    pub(super) fn make_value(&self, placed: &[(&Entry, Contributor)]) -> Value {
        let those = |is_wanted: &dyn Fn(&Entry, Contributor) -> bool| -> Vec<&Entry> {
            placed
                .iter()
                .filter(|(entry, contributor)| is_wanted(entry, *contributor))
                .map(|(entry, _)| *entry)
                .collect()
        };
        let (entries, base) = (those(&|_, _| true), those(&|_, contributor| contributor.is_base()));
        let spelled_as_given = those(&|entry, contributor| contributor.is_base() || !self.is_respelled(entry));
        let (only_base, respells) = (base.len() == entries.len(), spelled_as_given.len() < entries.len());
        if !respells && let Some(live) = self.live_that_says(&entries, only_base) {
            return live.clone();
        }
        if let Some(text) = self.base_text.filter(|_| only_base && !entries.is_empty()) {
            return match &self.live {
                Some((live, split)) if self.follows_layout => self.format.restore(live, split, &entries, text),
                _ => text.clone(),
            };
        }
        let edit = |text: &str, entries: &[&Entry]| self.format.edit_beside(&base, text, entries, self.container);
        // An editor leaves an equal entry as it is, so one that needs another spelling is taken out first.
        let edited = self.templates.iter().find_map(|text| {
            if respells { edit(edit(text, &spelled_as_given)?.text()?, &entries) } else { edit(text, &entries) }
        });
        let value = edited.unwrap_or_else(|| self.format.write(&entries, self.container));
        self.format.with_comments_of(self.new_footer, &value).unwrap_or(value)
    }

    fn live_that_says(&self, entries: &[&Entry], only_base: bool) -> Option<&Value> {
        let (live, split) = self.live.as_ref()?;
        if !says(&split.entries, entries.iter().copied()) {
            return None;
        }
        let present: Vec<_> = split.entries.iter().filter(|entry| !entry.latent).collect();
        (only_base || (self.format.is_own_syntax(live) && self.format.is_written_as(&present, entries))).then_some(live)
    }

    /// Whether the live value spells this entry otherwise, and the giver of that spelling may be gone.
    fn is_respelled(&self, entry: &Entry) -> bool {
        let text = |entry| self.format.write(&[entry], None);
        self.dropped.get(&entry.digest).is_some_and(|live| text(live) != text(entry))
    }
}
