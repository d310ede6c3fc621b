//! Works out the pins that undo changes. Each is checked against the live ledger, so none rests on a guess.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, map::Entry};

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
    #[error("revision {0} changed only the base or the settings, which no pin can undo")]
    NoSource(u32),
    #[error("revision {0} does not have what {1} gave before")]
    NoContent(u32, String),
    #[error("revision {0} has a source that went while no controller ran, and whose name is not known")]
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
        let undoing = match reach {
            UndoScope::LastChangeOf(name) => last_change_of(revisions, name, &live, self.is_current(target)),
            _ if !self.is_current(target) => Err(UndoError::Unrecorded),
            UndoScope::LastRevision => last_revision(revisions, pins),
            UndoScope::To(number) => back_to(revisions, *number, &live, pins),
        }?;
        for new in &undoing {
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
    let counts = |revision: &MergeRevisionSpec| unpinned(revision).next().is_some() || is_beyond_pins(revision);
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
    let at = revisions.iter().rposition(|revision| unpinned(revision).any(|change| is_own(&change)));
    let at = at.ok_or(UndoError::Nothing)?;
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
    let newest = revisions.last().map_or(0, |last| last.revision);
    if !(1..=newest).contains(&number) {
        return Err(UndoError::Nothing);
    }
    let (earlier, later) = revisions.split_at(revisions.partition_point(|revision| revision.revision <= number));
    if let Some(gap) = later.iter().find(|revision| revision.gap) {
        return Err(UndoError::Gap(gap.revision));
    }
    // If this undo has run before, a second run must not undo the changes that have come since.
    let first_pinned = later.iter().position(|revision| direct(revision).any(|change| change.pinned));
    let (undone, since) = later.split_at(first_pinned.unwrap_or(0));
    let is_undone = |change: &Change| {
        old.iter().any(|pin| pin.undoes.is_some() && pin.source == change.source && pin.key == change.key)
    };
    if let Some(last) = undone.iter().rfind(|revision| direct(revision).next().is_some())
        && undone.iter().flat_map(direct).all(is_undone)
        && !since.iter().flat_map(direct).all(is_undone)
    {
        return Err(UndoError::UndoneBefore(last.revision));
    }
    let wanted = match (earlier.last(), later.first()) {
        (Some(last), _) if last.revision == number => &last.digest_after,
        (_, Some(next)) if next.revision == number + 1 => &next.digest_before,
        _ => return Err(UndoError::Pruned),
    };

    // Each fragment is pinned to what it had before its first later change.
    let mut pins = IndexMap::new();
    let mut total = live.total();
    for revision in later {
        for change in of_sources(revision) {
            let Entry::Vacant(vacant) = pins.entry((&change.key, &change.source)) else { continue };
            let pin = pin(revision.revision, change)?;
            let now = pin.source().map_or(0, |name| live.of_source(&change.key, &name));
            let then = u64::from_str_radix(&change.digest_before, 16).unwrap_or_default();
            total = total.wrapping_sub(now).wrapping_add(then);
            vacant.insert(Pin { reason: format!("undo to revision {number}"), undoes: Some(newest), ..pin });
        }
    }
    // With these pins, every source must have what it had then.
    if hex(total) != *wanted {
        return Err(UndoError::Pruned);
    }
    let changed: HashSet<_> = later.iter().flat_map(direct).map(|change| (&change.key, &change.source)).collect();
    pins.retain(|fragment, _| changed.contains(fragment));
    Ok(pins.into_values().collect())
}
