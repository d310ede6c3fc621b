//! What stands around the fragments in a key, and the order in which everything is written.

use std::collections::HashSet;

use crate::{
    digest::Digest,
    entry::{Entry, Table},
    object::Value,
    problem::{Fault, Reason},
    strategy::{Container, Cut, Position, Split, says},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Giver {
    Base,
    Init,
    Source(usize),
    Footer,
}

pub struct Frame<'a> {
    pub cut: &'a Cut,
    pub base: &'a [Entry],
    pub init: Vec<Entry>,
    pub footer: Vec<Entry>,
    /// The slots of the base, `init` and `footer`.
    pub table: Table<Giver>,
    /// The entries of `init` and `footer` that lost to the base or to each other.
    pub overruled: Vec<Fault>,
    /// The live value, if it can be read under this cut.
    pub live: Option<(&'a Value, Split)>,
    /// The base as it was written, which is better than any text that we could make for it.
    pub base_text: Option<&'a Value>,
    pub container: Option<Container>,
    /// The entries that were there before any owner of ours gave them.
    shadows: HashSet<Digest>,
}

impl<'a> Frame<'a> {
    /// `ours` are the entries of ours in the live value.
    pub fn new<'e>(
        cut: &'a Cut,
        base: &'a [Entry],
        init: &Split,
        footer: &Split,
        ours: impl Iterator<Item = &'e Entry>,
    ) -> Self {
        let mut shadows: HashSet<_> = base.iter().filter(|_| cut.unites()).map(|entry| entry.digest).collect();
        if !shadows.is_empty() {
            ours.for_each(|entry| _ = shadows.remove(&entry.digest));
        }
        let mut table = Table::new();
        base.iter().for_each(|entry| table.add(entry, Giver::Base));
        let mut overruled = Vec::new();
        let mut claim = |split: &Split, giver, field| {
            let mut entries = split.entries.clone();
            entries.retain(|entry| {
                let Some((claim, held)) = table.clash(entry).filter(|_| !shadows.contains(&entry.digest)) else {
                    table.add(entry, giver);
                    return true;
                };
                let detail = entry.describe_conflict(claim, held.value, held.holder.describe());
                overruled.push(Fault::new(Reason::Conflict, detail).at(entry.line).about(Reason::Conflict, field));
                false
            });
            entries
        };
        let container = init.container.or(footer.container);
        let (init, footer) = (claim(init, Giver::Init, "init"), claim(footer, Giver::Footer, "footer"));
        Self { cut, base, init, footer, table, overruled, live: None, base_text: None, container, shadows }
    }

    pub fn is_shadowed(&self, entry: &Entry) -> bool {
        self.shadows.contains(&entry.digest)
    }

    /// Those of `entries` that we would own.
    pub fn ours<'e>(&self, entries: &'e [Entry]) -> impl Iterator<Item = &'e Entry> {
        entries.iter().filter(|entry| !self.is_shadowed(entry))
    }

    pub fn differ(&self, a: &[Entry], b: &[Entry]) -> bool {
        !self.ours(a).map(|entry| entry.digest).eq(self.ours(b).map(|entry| entry.digest))
    }

    /// Every entry to write, in order. `fragments` has the entries of each source.
    pub fn lay_out<'e>(&'e self, fragments: impl IntoIterator<Item = &'e [Entry]>) -> Vec<(&'e Entry, Giver)> {
        let unites = self.cut.unites();
        let mut written: HashSet<_> = self.footer.iter().filter(|_| unites).map(|entry| entry.digest).collect();
        // The base's own copy of a footer entry moves to the end too.
        let (twins, base): (Vec<_>, Vec<_>) = self.base.iter().partition(|entry| written.contains(&entry.digest));
        let mut placed: Vec<_> = base.into_iter().map(|entry| (entry, Giver::Base)).collect();

        let fragments = fragments.into_iter().enumerate().map(|(index, entries)| (entries, Giver::Source(index)));
        for (entries, giver) in std::iter::once((self.init.as_slice(), Giver::Init)).chain(fragments) {
            placed.extend(
                self.ours(entries).filter(|entry| !unites || written.insert(entry.digest)).map(|entry| (entry, giver)),
            );
        }
        for entry in &self.footer {
            let twins = twins.iter().copied().filter(|twin| twin.digest == entry.digest);
            placed.extend(twins.chain(self.ours(std::slice::from_ref(entry))).map(|entry| (entry, Giver::Footer)));
        }
        placed
    }

    /// The value for a layout: the live one if that already says it.
    pub fn value(&self, placed: &[(&Entry, Giver)]) -> Value {
        let only_base = placed.iter().all(|(_, giver)| *giver == Giver::Base);
        if let Some((live, _)) = self.live.as_ref().filter(|(live, split)| {
            let wanted = placed.iter().map(|(entry, giver)| (*entry, giver.position()));
            says(&split.entries, wanted) && (only_base || self.is_own_syntax(live))
        }) {
            return (*live).clone();
        }
        match self.base_text {
            Some(text) if only_base && !placed.is_empty() => text.clone(),
            _ => self.cut.join(placed.iter().map(|(entry, _)| *entry), self.container),
        }
    }

    fn is_own_syntax(&self, value: &Value) -> bool {
        !matches!(self.cut, Cut::Tree { json: true, .. })
            || serde_json::from_slice::<serde::de::IgnoredAny>(value.bytes()).is_ok()
    }
}

impl Giver {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Base => "another writer",
            Self::Init => "the MergeTarget's init",
            Self::Source(_) => "another source",
            Self::Footer => "the MergeTarget's footer",
        }
    }

    pub fn position(self) -> Position {
        match self {
            Self::Base => Position::AmongBase,
            Self::Init | Self::Source(_) => Position::AmongOurs,
            Self::Footer => Position::Last,
        }
    }
}
