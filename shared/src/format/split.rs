//! A text that is cut into entries.

use super::{Container, Entry, Table, Tally, document::Node};
use crate::api::{Diagnostic, Reason};

/// More entries than any ledger has room for.
pub const MAX_ENTRIES: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub struct Split {
    /// In the order of the text, with the latent ones among them.
    pub entries: Vec<Entry>,
    pub container: Option<Container>,
    /// Where the entries do not say quite what the text did.
    pub warnings: Vec<Diagnostic>,
    /// The tree that they were cut from, if the codec's editor needs that.
    pub(super) root: Option<Node>,
}

impl Split {
    pub(super) fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self { entries: Vec::from_iter(entries), ..Self::default() }
    }

    /// The entries that are not latent.
    pub fn present(self) -> Vec<Entry> {
        self.entries.into_iter().filter(|entry| !entry.latent).collect()
    }

    pub(super) fn number_copies(&mut self) {
        let mut tally = Tally::default();
        for entry in &mut self.entries {
            entry.copy = tally.add(entry.digest);
        }
    }

    /// Drops the further copies of the entries that must be unique, each with a warning.
    pub(super) fn drop_repeats(&mut self, is_unique: impl Fn(&Entry) -> bool, detail: &str) {
        let repeats = self.entries.extract_if(.., |entry| entry.copy > 0 && is_unique(entry));
        self.warnings.extend(repeats.map(|entry| Diagnostic::new(Reason::Repeated, detail).at(entry.line)));
    }

    pub(super) fn refuse_too_many(&self) -> Result<(), Diagnostic> {
        if self.entries.len() > MAX_ENTRIES {
            return Err(Diagnostic::new(Reason::TooLarge, format_args!("more than {MAX_ENTRIES} entries")));
        }
        Ok(())
    }

    /// Makes the entries of one owner fit to be merged: numbers the copies, and refuses entries that conflict.
    pub(super) fn consistent(mut self) -> Result<Self, Diagnostic> {
        self.refuse_too_many()?;
        self.number_copies();
        // Several documents may say the same of one path.
        self.entries.retain(|entry| entry.copy == 0 || entry.sequence().is_some());
        let once = "this repeats an item above, and a list with an identity has each item once";
        self.drop_repeats(|entry| !entry.can_repeat(), once);

        let mut table = Table::new();
        for entry in &self.entries {
            if let Some((claim, held)) = table.clash(entry) {
                let detail = entry.describe_conflict(claim, held.value, &format!("line {}", held.occupant));
                return Err(Diagnostic::new(Reason::Conflict, detail).at(entry.line));
            }
            table.add(entry, entry.line);
        }
        Ok(self)
    }
}
