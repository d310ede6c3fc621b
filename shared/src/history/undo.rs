//! Works out the pins that undo changes. Each is checked against the live ledger, so none rests on a guess.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{hex, seal};
use crate::{
    api::{Change, Kind, MergeRevisionSpec, Name, Object, ObjectRef, Pin, Subject},
    plan::{Digests, SourceChange},
};

/// A MergeTarget's revisions, oldest first.
pub struct History(pub Vec<MergeRevisionSpec>);

/// What to undo.
pub enum UndoScope {
    LastRevision,
    LastChangeOf(Name),
    /// All that came after this revision.
    To(u32),
    /// All that this source changed after this revision.
    SourceTo(Name, u32),
}

/// Why there are no pins that undo this.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UndoError {
    #[error("the history of a Secret has no content to go back to")]
    Secret,
    #[error("the history has no such change")]
    Nothing,
    /// The history may only be a moment behind.
    #[error("the target has a change that is not recorded")]
    Unrecorded,
    #[error("a change before revision {0} was not recorded")]
    Gap(u32),
    #[error("a revision that this needs was pruned")]
    Pruned,
    #[error("revision {0} is the first merge, so there is nothing before it to go back to")]
    First(u32),
    #[error("revision {0} is an adoption, which cannot be undone")]
    Adoption(u32),
    #[error("revision {0} changed only the base or the settings, which no pin can undo")]
    NoSource(u32),
    #[error("revision {0} does not record what {1} had before")]
    NoContent(u32, String),
    #[error("revision {0} has a source that was deleted while no controller ran, so its name is not known")]
    NoName(u32),
    #[error("revision {0} is undone already, and other changes have come since")]
    UndoneBefore(u32),
    #[error("{0} is pinned by hand, and only unpin or another pin changes that")]
    PinnedByHand(String),
}

impl History {
    /// If a revision lacks a source's name, or what that gave before, it is taken from another revision.
    pub fn new(mut revisions: Vec<MergeRevisionSpec>) -> Self {
        revisions.sort_by_key(|revision| revision.revision);
        let mut known = HashMap::new();
        for change in revisions.iter().flat_map(|revision| &revision.changes) {
            let Ok(name) = Name::parse(&change.source, "") else { continue };
            for kind in [Kind::ConfigMap, Kind::Secret] {
                let digest = hex(SourceChange::object_digest(&ObjectRef { kind, name: name.clone() }));
                known.insert(digest, (change.source.clone(), change.merge_source.clone()));
            }
        }
        for change in revisions.iter_mut().flat_map(|revision| &mut revision.changes) {
            if let Some(names) = known.get(&change.source_digest) {
                (change.source, change.merge_source) = names.clone();
            }
        }
        recall_earlier_entries(&mut revisions);
        Self(revisions)
    }

    /// Whether the last revision ends in what sources have in the target.
    pub fn is_current(&self, target: &Object) -> bool {
        let live = Digests::of(target).map(|digests| seal(digests.total(), target));
        live == Some(self.0.last().map_or_else(|| hex(0), |last| last.digest_after.clone()))
    }

    /// `pins` are the MergeTarget's. What a pin has changed is never undone by itself, so a second run asks for the
    /// same.
    pub fn undo(&self, reach: &UndoScope, target: &Object, pins: &[Pin]) -> Result<Vec<Pin>, UndoError> {
        if target.kind == Kind::Secret {
            return Err(UndoError::Secret);
        }
        let live = Digests::of(target).ok_or(UndoError::Unrecorded)?;
        let former = self.0.iter().rposition(|revision| revision.target != target.id().to_string());
        let revisions = &self.0[former.map_or(0, |last| last + 1)..];
        let mut undoing = match reach {
            UndoScope::LastChangeOf(name) => last_change_of(revisions, name, &live, self.is_current(target)),
            _ if !self.is_current(target) => Err(UndoError::Unrecorded),
            UndoScope::LastRevision => last_revision(revisions, pins),
            UndoScope::To(number) => back_to(revisions, *number, &live, pins),
            UndoScope::SourceTo(name, number) => source_back_to(revisions, name, *number, &live),
        }?;
        for new in &mut undoing {
            // An `undo --to` has taken this change back already, with earlier ones that must not return.
            let goes_further = |old: &&Pin| old.source == new.source && old.key == new.key && old.undoes >= new.undoes;
            if matches!(reach, UndoScope::LastRevision | UndoScope::LastChangeOf(_))
                && let Some(old) = pins.iter().find(goes_further)
            {
                new.clone_from(old);
            }
            if by_hand(pins, &new.source, &new.key).is_some_and(|old| old.text != new.text) {
                return Err(UndoError::PinnedByHand(new.source.clone()));
            }
        }
        Ok(undoing)
    }

    /// The revisions from `first` to `last` that changed the base or the settings, which no pin takes back.
    pub fn beyond_pins(&self, first: u32, last: u32) -> impl Iterator<Item = u32> {
        let beyond = self.0.iter().filter(|revision| is_beyond_pins(revision));
        beyond.map(|revision| revision.revision).filter(move |number| (first..=last).contains(number))
    }
}

/// A controller that has just started does not know what a source gave that was overridden, or missing from the target.
fn recall_earlier_entries(revisions: &mut [MergeRevisionSpec]) {
    let mut last = HashMap::<_, &Change>::new();
    let changes = revisions.iter_mut().flat_map(|revision| &mut revision.changes);
    for change in changes.filter(|change| !change.source.is_empty()) {
        let fragment = (change.source.clone(), change.key.clone());
        if let Some(last) = last.get(&fragment)
            && change.before.is_none()
            && last.digest_after == change.digest_before
        {
            change.before.clone_from(&last.after);
        }
        last.insert(fragment, change);
    }
}

fn is_beyond_pins(revision: &MergeRevisionSpec) -> bool {
    revision.changes.iter().any(|change| matches!(change.of, Subject::Base | Subject::Settings))
}

fn by_hand<'p>(pins: &'p [Pin], source: &str, key: &str) -> Option<&'p Pin> {
    pins.iter().find(|pin| pin.undoes.is_none() && pin.source == source && pin.key == key)
}

fn of_sources(revision: &MergeRevisionSpec) -> impl Iterator<Item = &Change> {
    revision.changes.iter().filter(|change| change.of == Subject::Source)
}

fn adoptions(revision: &MergeRevisionSpec) -> impl Iterator<Item = &Change> {
    revision.changes.iter().filter(|change| change.of == Subject::Adoption)
}

/// The changes of what sources, or their pins, give. The indirect ones follow when these are undone.
fn direct(revision: &MergeRevisionSpec) -> impl Iterator<Item = &Change> {
    of_sources(revision).filter(|change| !change.is_indirect())
}

/// The same without what pins did.
fn unpinned(revision: &MergeRevisionSpec) -> impl Iterator<Item = &Change> {
    direct(revision).filter(|change| !change.pinned)
}

fn pin(number: u32, change: &Change) -> Result<Pin, UndoError> {
    if change.source.is_empty() {
        return Err(UndoError::NoName(number));
    }
    Ok(Pin {
        source: change.source.clone(),
        key: change.key.clone(),
        text: Some(change.before.clone().ok_or_else(|| UndoError::NoContent(number, change.source.clone()))?),
        reason: format!("undo of revision {number}"),
        merge_source: Some(change.merge_source.clone()).filter(|name| !name.is_empty()),
        undoes: Some(number),
    })
}

fn last_revision(revisions: &[MergeRevisionSpec], pins: &[Pin]) -> Result<Vec<Pin>, UndoError> {
    let counts = |revision: &MergeRevisionSpec| {
        unpinned(revision).next().is_some() || is_beyond_pins(revision) || adoptions(revision).next().is_some()
    };
    let at = revisions.iter().rposition(counts).ok_or(UndoError::Nothing)?;
    let last = &revisions[at];
    let later = &revisions[at + 1..];
    if let Some(pin) = later.iter().flat_map(direct).find_map(|change| by_hand(pins, &change.source, &change.key)) {
        return Err(UndoError::PinnedByHand(pin.source.clone()));
    }
    if let Some(undone) = pins.iter().filter_map(|pin| pin.undoes).max().filter(|undone| *undone < last.revision) {
        return Err(UndoError::UndoneBefore(undone));
    }
    if let Some(gap) = later.iter().find(|revision| revision.gap) {
        return Err(UndoError::Gap(gap.revision));
    }
    if later.last().is_some_and(|newest| (newest.revision - last.revision) as usize != later.len()) {
        return Err(UndoError::Pruned);
    }
    if last.first {
        return Err(UndoError::First(last.revision));
    }
    if adoptions(last).next().is_some() {
        return Err(UndoError::Adoption(last.revision));
    }
    if unpinned(last).next().is_none() {
        return Err(UndoError::NoSource(last.revision));
    }
    unpinned(last).map(|change| pin(last.revision, change)).collect()
}

fn last_change_of(
    revisions: &[MergeRevisionSpec],
    name: &Name,
    live: &Digests,
    is_current: bool,
) -> Result<Vec<Pin>, UndoError> {
    let source = name.to_string();
    let is_own = |change: &&Change| change.source == source;
    let has_own = |revision| unpinned(revision).chain(adoptions(revision)).any(|change| is_own(&change));
    let at = revisions.iter().rposition(has_own).ok_or(UndoError::Nothing)?;
    let last = &revisions[at];
    // A change that was not recorded may be this source's last, in a key that `last` does not have.
    if !is_current || revisions[at + 1..].iter().any(|revision| revision.gap) {
        let mut recorded: HashMap<_, _> = live.keys().map(|key| (key, hex(0))).collect();
        for change in revisions.iter().flat_map(of_sources).filter(is_own) {
            recorded.insert(&change.key, change.digest_after.clone());
        }
        if recorded.iter().any(|(key, digest)| *digest != hex(live.of_source(key, name))) {
            return Err(UndoError::Unrecorded);
        }
    }
    if adoptions(last).next().is_some() {
        return Err(UndoError::Adoption(last.revision));
    }
    let mut pins = Vec::new();
    for change in unpinned(last).filter(is_own) {
        // The later changes, by pins or indirect, must lead without a gap to what the source has now.
        let later = revisions[at + 1..].iter().flat_map(of_sources).filter(is_own);
        let end = later.filter(|next| next.key == change.key).try_fold(&change.digest_after, |digest, next| {
            (next.digest_before == *digest).then_some(&next.digest_after)
        });
        if end != Some(&hex(live.of_source(&change.key, name))) {
            return Err(UndoError::Unrecorded);
        }
        if last.first {
            return Err(UndoError::First(last.revision));
        }
        pins.push(pin(last.revision, change)?);
    }
    Ok(pins)
}

fn back_to(revisions: &[MergeRevisionSpec], number: u32, live: &Digests, old: &[Pin]) -> Result<Vec<Pin>, UndoError> {
    let span = Span::after(revisions, number)?;
    // If this undo has run before, a second run must not undo the changes that have come since.
    let first_pinned = span.later.iter().position(|revision| direct(revision).any(|change| change.pinned));
    let (undone, since) = span.later.split_at(first_pinned.unwrap_or(0));
    let is_undone = |change: &Change| {
        old.iter().any(|pin| pin.undoes.is_some() && pin.source == change.source && pin.key == change.key)
    };
    if let Some(last) = undone.iter().rfind(|revision| direct(revision).next().is_some())
        && undone.iter().flat_map(direct).all(is_undone)
        && !since.iter().flat_map(direct).all(is_undone)
    {
        return Err(UndoError::UndoneBefore(last.revision));
    }
    span.refuse_adoption(|_| true)?;
    let pins = span.pins(|_| true)?;
    if span.accounts_for(live) { Ok(pins) } else { Err(UndoError::Pruned) }
}

fn source_back_to(
    revisions: &[MergeRevisionSpec],
    name: &Name,
    number: u32,
    live: &Digests,
) -> Result<Vec<Pin>, UndoError> {
    let span = Span::after(revisions, number)?;
    let source = name.to_string();
    span.refuse_adoption(|change| change.source.is_empty() || change.source == source)?;
    let has_every_revision = span.later.len() == (span.newest - number) as usize;
    if !has_every_revision && !span.accounts_for(live) {
        return Err(UndoError::Pruned);
    }
    let pins = span.pins(|change| change.source == source)?;
    if pins.is_empty() { Err(UndoError::Nothing) } else { Ok(pins) }
}

/// The revisions after the one to go back to. There is no gap among them, but some may have been pruned.
struct Span<'a> {
    number: u32,
    newest: u32,
    later: &'a [MergeRevisionSpec],
    /// Of all that sources had in the target at `number`, if that is known.
    digest: Option<&'a String>,
}

impl<'a> Span<'a> {
    fn after(revisions: &'a [MergeRevisionSpec], number: u32) -> Result<Self, UndoError> {
        let newest = revisions.last().map_or(0, |last| last.revision);
        if !(1..=newest).contains(&number) {
            return Err(UndoError::Nothing);
        }
        let (earlier, later) = revisions.split_at(revisions.partition_point(|revision| revision.revision <= number));
        if let Some(gap) = later.iter().find(|revision| revision.gap) {
            return Err(UndoError::Gap(gap.revision));
        }
        let digest = match (earlier.last(), later.first()) {
            (Some(last), _) if last.revision == number => Some(&last.digest_after),
            (_, Some(next)) if next.revision == number + 1 => Some(&next.digest_before),
            _ => None,
        };
        Ok(Self { number, newest, later, digest })
    }

    fn refuse_adoption(&self, matters: impl Fn(&Change) -> bool) -> Result<(), UndoError> {
        match self.later.iter().rfind(|revision| adoptions(revision).any(&matters)) {
            Some(adoption) => Err(UndoError::Adoption(adoption.revision)),
            None => Ok(()),
        }
    }

    /// Each fragment's first change, with the number of its revision.
    fn first_changes(&self) -> impl Iterator<Item = (u32, &'a Change)> {
        let mut first = IndexMap::new();
        for revision in self.later {
            for change in of_sources(revision) {
                first.entry((&change.key, &change.source)).or_insert((revision.revision, change));
            }
        }
        first.into_values()
    }

    /// Whether taking all these changes back would give every source what it had then.
    fn accounts_for(&self, live: &Digests) -> bool {
        let mut total = live.total();
        for (_, change) in self.first_changes() {
            let now = Name::parse(&change.source, "").map_or(0, |name| live.of_source(&change.key, &name));
            let then = u64::from_str_radix(&change.digest_before, 16).unwrap_or_default();
            total = total.wrapping_sub(now).wrapping_add(then);
        }
        self.digest == Some(&hex(total))
    }

    /// Pins each chosen fragment to what it had before its first change. One that changed only indirectly needs no pin.
    fn pins(&self, is_chosen: impl Fn(&Change) -> bool) -> Result<Vec<Pin>, UndoError> {
        let changes = self.later.iter().flat_map(direct);
        let changed: HashSet<_> = changes.map(|change| (&change.key, &change.source)).collect();
        let mut pins = Vec::new();
        for (revision, change) in self.first_changes() {
            if is_chosen(change) && changed.contains(&(&change.key, &change.source)) {
                let reason = format!("undo to revision {}", self.number);
                pins.push(Pin { reason, undoes: Some(self.newest), ..pin(revision, change)? });
            }
        }
        Ok(pins)
    }
}
