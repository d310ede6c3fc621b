//! `blame`: whose each line of a live value is.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::{
    api::{Diagnostic, KeySettings, MergeRevisionSpec, ObjectRef, Value},
    format::{Digest, Entry, Format},
    ledger::{self, Owner, Parsed, Recovered},
    plan::{
        admit::Layers,
        route::{Fragment, Routes},
        stored::{StoredKey, StoredTarget},
    },
    select::Snapshot,
};

pub struct Blame {
    pub key: String,
    /// Whether a ledger says so. Otherwise the lines were matched with the current fragments.
    pub is_recorded: bool,
    /// The authors of each of the value's `lines()`. A line that only joins entries has none, and a binary
    /// value counts as one line.
    pub lines: Result<Vec<Vec<Author>>, Diagnostic>,
    /// For each line, the revision in which its first author added it, if the history has that.
    pub revisions: Vec<Option<u32>>,
    /// For each line on which an entry starts, whose entries that overrides.
    pub overridden: Vec<Vec<Author>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    Base,
    Init,
    Footer,
    /// Another writer, whose change the next write undoes.
    Edit,
    Source {
        object: ObjectRef,
        key: String,
        /// The line in the fragment, where that is known.
        line: Option<u32>,
        /// Whether the fragment still has the entry.
        is_current: bool,
    },
    /// A source that the snapshot does not have.
    Unknown,
}

/// Blames `only` that key of the live target, or else each managed key that it has. `history` is in order.
pub fn blame(snapshot: &Snapshot, only: Option<&str>, history: &[MergeRevisionSpec]) -> Result<Vec<Blame>, Diagnostic> {
    let Some(live) = snapshot.live.object() else { return Ok(Vec::new()) };
    let target = StoredTarget::read(snapshot, live.id())?;
    let routes = Routes::of(snapshot, target.ledger.as_ref());
    let mut blames = Vec::new();
    for (key, value) in &live.data {
        let stored = target.key(key);
        let settings = snapshot.merge_target.settings(key).map(|(_, settings)| settings);
        if !only.map_or(settings.is_some() || stored.record().is_some(), |only| only == key) {
            continue;
        }
        let text: Vec<_> = value.text().map_or_else(|| vec![""], |text| text.lines().collect());
        let mut blame = Blame {
            key: key.clone(),
            is_recorded: !stored.may_be_ours() || stored.current_record().is_some(),
            lines: Ok(vec![vec![Author::Base]; text.len()]),
            revisions: vec![None; text.len()],
            overridden: vec![Vec::new(); text.len()],
        };
        let format = stored.current_record().map(|record| record.format.clone()).or(settings.map(Format::of));
        if stored.may_be_ours()
            && let Some(format) = format
        {
            let read = |value| format.read_fragment(value).unwrap_or_default().entries;
            let fragments = routes.keys.get(key).into_iter().flat_map(|fragments| fragments.iter());
            let fragments = fragments.map(|each| (each, each.content.clear().map(read).unwrap_or_default())).collect();
            let blamed = BlamedKey { stored, settings, format: &format, text, fragments };
            blame.lines = blamed.recover(value).map_err(|problem| stored.redact(problem)).map(|found| {
                blamed.add_revisions(&found, history, &mut blame.revisions);
                blamed.add_overridden(&found, &mut blame.overridden);
                blamed.authors(&found)
            });
        }
        blames.push(blame);
    }
    Ok(blames)
}

/// A key that may have entries of ours.
struct BlamedKey<'a> {
    stored: StoredKey<'a>,
    settings: Option<&'a KeySettings>,
    format: &'a Format,
    text: Vec<&'a str>,
    /// Each with the entries that it gives now.
    fragments: Vec<(&'a Fragment<'a>, Vec<Entry>)>,
}

/// An entry at a path where a higher order overrides.
struct Overridable {
    order: Option<i32>,
    digest: Digest,
    author: Author,
}

impl BlamedKey<'_> {
    fn recover(&self, value: &Value) -> Result<Recovered, Diagnostic> {
        if let Some(record) = self.stored.current_record() {
            return ledger::recover_from(record, self.stored.salt, value);
        }
        let base = self.read(self.stored.saved_base);
        let init = self.read(self.settings.map(|settings| &*settings.init));
        let footer = self.read(self.settings.map(|settings| &*settings.footer));
        let mut given = vec![(Owner::Base, &*base), (Owner::Init, &*init), (Owner::Footer, &*footer)];
        given.extend(self.fragments.iter().map(|(fragment, entries)| (fragment.owner, &**entries)));
        Ok(ledger::guess(&Parsed::new(self.format, value)?, &given))
    }

    fn read(&self, text: Option<&str>) -> Vec<Entry> {
        self.format.read(&text.unwrap_or_default().into()).unwrap_or_default().entries
    }

    /// The indices of the lines that a live entry covers.
    fn lines_of(&self, entry: &Entry) -> Range<usize> {
        let first = (entry.line as usize).saturating_sub(1);
        first..(first + self.format.height(entry, &self.text)).min(self.text.len())
    }

    fn authors(&self, found: &Recovered) -> Vec<Vec<Author>> {
        let mut lines = vec![Vec::new(); self.text.len()];
        // `author` is given the number of the entry's lines that come before the one in question.
        let mut credit = |entry: &Entry, author: &dyn Fn(u32) -> Author| {
            for (line, author) in self.lines_of(entry).zip((0..).map(author)) {
                if lines[line].last() != Some(&author) {
                    lines[line].push(author);
                }
            }
        };
        let base: HashSet<Digest> = found.base.iter().map(|entry| entry.digest).collect();
        let keeps_foreign = self.stored.current_record().is_none_or(|record| record.keeps_foreign);
        for entry in &found.foreign {
            credit(entry, &|_| if keeps_foreign || base.contains(&entry.digest) { Author::Base } else { Author::Edit });
        }
        for entry in found.altered.values().flatten() {
            credit(entry, &|_| Author::Edit);
        }
        for (owner, author) in [(Owner::Init, Author::Init), (Owner::Footer, Author::Footer)] {
            for entry in entries_of(found, owner) {
                credit(entry, &|_| author.clone());
            }
        }
        for (fragment, given) in &self.fragments {
            let own_lines: HashMap<_, _> = given.iter().map(|entry| ((entry.digest, entry.copy), entry.line)).collect();
            for entry in entries_of(found, fragment.owner) {
                let first = own_lines.get(&(entry.digest, entry.copy));
                credit(entry, &|offset| {
                    // A tree is written in our own layout, so only an entry's first line is known in the fragment.
                    let is_known = fragment.pin.is_none() && (offset == 0 || entry.path().is_none());
                    Author::Source {
                        object: fragment.source.id.clone(),
                        key: fragment.source_key.to_string(),
                        line: if is_known { first.map(|first| first + offset) } else { None },
                        is_current: first.is_some() || fragment.is_frozen(),
                    }
                });
            }
        }
        let known: HashSet<_> = self.fragments.iter().map(|(fragment, _)| fragment.owner).collect();
        let unknown = found.ours.iter().filter(|(owner, _)| owner.is_source() && !known.contains(owner));
        for entry in unknown.flat_map(|(_, entries)| entries) {
            credit(entry, &|_| Author::Unknown);
        }
        lines
    }

    fn add_revisions(&self, found: &Recovered, history: &[MergeRevisionSpec], revisions: &mut [Option<u32>]) {
        let read = |text: Option<&str>| self.format.read(&text?.into()).ok().map(|split| split.entries);
        // The last revision in which each source added each entry.
        let mut added = HashMap::default();
        for revision in history {
            for change in
                revision.changes.iter().filter(|change| change.key == self.stored.name && !change.source.is_empty())
            {
                if let (Some(before), Some(after)) = (read(change.before.as_deref()), read(change.after.as_deref())) {
                    let before: HashSet<_> = before.iter().map(|entry| entry.digest).collect();
                    let new = after.iter().filter(|entry| !before.contains(&entry.digest));
                    added.extend(new.map(|entry| ((&*change.source, entry.digest), revision.revision)));
                }
            }
        }
        for (fragment, _) in &self.fragments {
            let source = fragment.source.id.name.to_string();
            for entry in entries_of(found, fragment.owner) {
                for line in self.lines_of(entry) {
                    revisions[line] = revisions[line].or(added.get(&(&*source, entry.digest)).copied());
                }
            }
        }
    }

    fn add_overridden(&self, found: &Recovered, overridden: &mut [Vec<Author>]) {
        let Some(settings) = self.settings else { return };
        let layers = Layers::new(&settings.paths, std::iter::empty());
        let mut by_slot = HashMap::<_, Vec<_>>::default();
        for entry in self.read(Some(&settings.init)).iter().filter(|entry| layers.cover(entry)) {
            let overridable = Overridable { order: Layers::OF_INIT, digest: entry.digest, author: Author::Init };
            by_slot.entry(entry.slot).or_default().push(overridable);
        }
        for (fragment, given) in &self.fragments {
            for entry in given.iter().filter(|entry| layers.cover(entry)) {
                let key = fragment.source_key.to_string();
                let author = Author::Source {
                    object: fragment.source.id.clone(),
                    key,
                    line: Some(entry.line),
                    is_current: true,
                };
                let overridable = Overridable { order: Some(fragment.order), digest: entry.digest, author };
                by_slot.entry(entry.slot).or_default().push(overridable);
            }
        }
        for (fragment, _) in &self.fragments {
            for entry in entries_of(found, fragment.owner) {
                let Some(authors) = overridden.get_mut(self.lines_of(entry).start) else { continue };
                for other in by_slot.get(&entry.slot).into_iter().flatten() {
                    if other.order < Some(fragment.order)
                        && other.digest != entry.digest
                        && !authors.contains(&other.author)
                    {
                        authors.push(other.author.clone());
                    }
                }
            }
        }
    }
}

fn entries_of(found: &Recovered, owner: Owner) -> &[Entry] {
    found.ours.get(&owner).map_or(&[], Vec::as_slice)
}
