//! `blame`: whose each line of a live value is.

use foldhash::{HashMap, HashSet};

use crate::plan::{
    route::{Fragment, Routes},
    stored::{StoredKey, StoredTarget, find_ledger},
};
use crate::{
    api::{Diagnostic, KeySettings, KeyStatus, MergeRevisionSpec, ObjectRef, Value},
    format::{Body, Digest, Entry, Format},
    ledger::{self, Owner, Recovered},
    plan::admit::Layers,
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
    let merge_target = &snapshot.merge_target;
    let ledger = find_ledger(snapshot, &live.id())?;
    let (target, routes) =
        (StoredTarget::new(snapshot, &live.id(), ledger.as_ref()), Routes::of(snapshot, ledger.as_ref()));
    let blame = |(key, value): (&String, &Value)| {
        let (stored, settings) = (target.key(key), merge_target.settings(key).map(|(_, settings)| settings));
        let is_managed = settings.is_some() || stored.record().is_some();
        only.map_or(is_managed, |only| only == key).then(|| {
            let height = value.text().map_or(1, |text| text.lines().count());
            let mut blame = Blame {
                key: key.clone(),
                is_recorded: !stored.may_be_ours() || stored.current_record().is_some(),
                lines: Ok(Vec::new()),
                revisions: vec![None; height],
                overridden: vec![Vec::new(); height],
            };
            blame.lines = lines(&mut blame, value, &stored, settings, &routes, history).map_err(|it| stored.redact(it));
            blame
        })
    };
    Ok(live.data.iter().filter_map(blame).collect())
}

fn lines(
    Blame { key, revisions, overridden, .. }: &mut Blame,
    value: &Value,
    stored: &StoredKey<'_>,
    settings: Option<&KeySettings>,
    routes: &Routes<'_>,
    history: &[MergeRevisionSpec],
) -> Result<Vec<Vec<Author>>, Diagnostic> {
    let text: Vec<_> = value.text().map_or_else(|| vec![""], |text| text.lines().collect());
    let record = stored.current_record();
    let format = record.map(|record| record.format.clone()).or(settings.map(Format::of));
    let Some(format) = format.filter(|_| stored.may_be_ours()) else { return Ok(vec![vec![Author::Base]; text.len()]) };

    let read = |value: &Value| format.read_fragment(value).map(|split| split.entries).unwrap_or_default();
    let fragments = routes.keys.get(key).into_iter().flat_map(|all| all.iter());
    let given: Vec<_> = fragments.map(|each| (each, each.content.clear().map(read).unwrap_or_default())).collect();
    let recovered = if let Some(record) = record {
        ledger::recover(record, stored.salt, value, &[])?
    } else {
        let own = |text: Option<&str>| format.read(&text.unwrap_or_default().into()).unwrap_or_default().entries;
        let base = own(stored.status.and_then(KeyStatus::base));
        let (init, footer) = (own(settings.map(|it| &*it.init)), own(settings.map(|it| &*it.footer)));
        let own = [(Owner::Base, &*base), (Owner::Init, &*init), (Owner::Footer, &*footer)];
        let parts = own.into_iter().chain(given.iter().map(|(fragment, entries)| (fragment.owner, &**entries)));
        ledger::guess(&format, value, &parts.collect::<Vec<_>>())?
    };
    let Recovered { foreign, base, ours, altered, .. } = recovered;

    let mut lines = vec![Vec::new(); text.len()];
    let mut credit = |entry: &Entry, author: &dyn Fn(u32) -> Author| {
        let first = (entry.line as usize).saturating_sub(1);
        for (authors, offset) in lines.iter_mut().skip(first).take(format.height(entry, &text)).zip(0..) {
            let author = author(offset);
            if authors.last() != Some(&author) {
                authors.push(author);
            }
        }
    };
    let base: HashSet<Digest> = base.iter().map(|entry| entry.digest).collect();
    let keeps_foreign = record.is_none_or(|record| record.keeps_foreign);
    for entry in &foreign {
        credit(entry, &|_| if keeps_foreign || base.contains(&entry.digest) { Author::Base } else { Author::Edit });
    }
    altered.values().flatten().for_each(|entry| credit(entry, &|_| Author::Edit));
    for (owner, author) in [(Owner::Init, Author::Init), (Owner::Footer, Author::Footer)] {
        ours.get(&owner).into_iter().flatten().for_each(|entry| credit(entry, &|_| author.clone()));
    }
    let added = additions(key, &format, history);
    for (fragment, entries) in &given {
        let source = fragment.member.id.name.to_string();
        let own_lines: HashMap<_, _> = entries.iter().map(|entry| ((entry.digest, entry.copy), entry.line)).collect();
        for entry in ours.get(&fragment.owner).into_iter().flatten() {
            let revision = added.get(&(&*source, entry.digest)).copied();
            let own =
                revisions.iter_mut().skip((entry.line as usize).saturating_sub(1)).take(format.height(entry, &text));
            own.for_each(|line| *line = line.or(revision));
            let first = own_lines.get(&(entry.digest, entry.copy));
            // A tree is written in our own layout, so only an entry's start is known in the fragment.
            let keeps_layout = !matches!(entry.body, Body::Leaf { .. });
            credit(entry, &|offset| Author::Source {
                object: fragment.member.id.clone(),
                key: fragment.source_key.to_string(),
                line: first
                    .filter(|_| (keeps_layout || offset == 0) && fragment.pin.is_none())
                    .map(|first| first + offset),
                is_current: first.is_some() || fragment.is_frozen(),
            });
        }
    }
    let losers = settings.map(|settings| losers(settings, &format, &given)).unwrap_or_default();
    for (fragment, _) in &given {
        for entry in ours.get(&fragment.owner).into_iter().flatten() {
            let rivals = losers.get(&entry.slot).into_iter().flatten();
            let lower = rivals.filter(|(order, digest, _)| *order < Some(fragment.order) && *digest != entry.digest);
            if let Some(line) = overridden.get_mut((entry.line as usize).saturating_sub(1)) {
                lower.for_each(|(.., author)| line.extend((!line.contains(author)).then(|| author.clone())));
            }
        }
    }
    let known: HashSet<_> = given.iter().map(|(fragment, _)| fragment.owner).collect();
    let unknown = ours.iter().filter(|(owner, _)| owner.is_source() && !known.contains(owner));
    unknown.flat_map(|(_, entries)| entries).for_each(|entry| credit(entry, &|_| Author::Unknown));
    Ok(lines)
}

/// An entry that could be overridden: the order of its giver, its digest and its author.
type Loser = (Option<i32>, Digest, Author);

/// By slot.
fn losers(
    settings: &KeySettings,
    format: &Format,
    given: &[(&Fragment<'_>, Vec<Entry>)],
) -> HashMap<Digest, Vec<Loser>> {
    let (layers, mut losers) = (Layers::new(&settings.paths, [].iter()), HashMap::<_, Vec<_>>::default());
    let init = format.read(&settings.init.as_str().into()).unwrap_or_default().entries;
    for entry in init.iter().filter(|entry| layers.cover(entry)) {
        losers.entry(entry.slot).or_default().push((Layers::OF_INIT, entry.digest, Author::Init));
    }
    for (fragment, entries) in given {
        for entry in entries.iter().filter(|entry| layers.cover(entry)) {
            let (object, key) = (fragment.member.id.clone(), fragment.source_key.to_string());
            let author = Author::Source { object, key, line: Some(entry.line), is_current: true };
            losers.entry(entry.slot).or_default().push((Some(fragment.order), entry.digest, author));
        }
    }
    losers
}

/// The last revision in which each source added each entry.
fn additions<'h>(key: &str, format: &Format, history: &'h [MergeRevisionSpec]) -> HashMap<(&'h str, Digest), u32> {
    let read = |text: &Option<String>| format.read(&text.as_deref()?.into()).ok().map(|split| split.entries);
    let mut added = HashMap::default();
    for revision in history {
        for change in revision.changes.iter().filter(|change| change.key == key && !change.source.is_empty()) {
            let Some((before, after)) = read(&change.before).zip(read(&change.after)) else { continue };
            let before: HashSet<_> = before.iter().map(|entry| entry.digest).collect();
            let new = after.iter().filter(|entry| !before.contains(&entry.digest));
            added.extend(new.map(|entry| ((&*change.source, entry.digest), revision.revision)));
        }
    }
    added
}
