//! At rest, the MergeRevisions must end in the live target, and tell what each source had on the way there.
//!
//! [`super::backlog`] has checked that each gap has a cause.

use anyhow::{Context as _, Result, ensure};
use cmmc_shared::{
    api::{Change, MergeRevisionSpec, Subject},
    history::UndoError,
};

use super::{backlog::Backlog, view::View};
use crate::{
    api::Kind,
    format::{Entries, by},
    journal::count,
    world::Source,
};

/// `restarts` is how often a controller has ended.
pub fn check(view: &View<'_>, backlog: &Backlog, restarts: usize) -> Result<()> {
    let history = view.history()?;
    let limit = view.setting.history_limit as usize;
    // A process that ends between storing a revision and pruning leaves one too many, until the next change.
    ensure!(history.0.len() <= limit + restarts.min(limit), "there are {} revisions", history.0.len());
    if limit == 0 {
        return Ok(());
    }
    let is_current = history.is_current(&view.target()?.unwrap_or_default());
    if !is_current {
        let loss = backlog.loss().context("the history is not current, and no fault has lost a change")?;
        count(loss.tally_name());
    }
    if history.0.iter().any(|revision| revision.gap) {
        count("met: gap in the history");
    }
    gaps_are_marked(&history.0)?;
    // A Secret's revisions have no entries.
    if view.setting.target_kind == Kind::SECRET {
        return Ok(());
    }
    for (name, source) in &view.world.sources {
        let key = source.target_key();
        // A held key may lack what another writer has removed.
        let live = if is_current && !view.is_held(key) { Some(by(name, &view.entries_in(key)?)) } else { None };
        SourceHistory { view, backlog, name, source }.leads_to(live, &history.0)?;
    }
    Ok(())
}

/// The last edit of a source.
pub struct Edit<'a> {
    /// The entry that it added.
    pub entry: &'a String,
    /// Whether a fault has struck since, while a change of the target was waiting for its revision.
    pub has_met_a_loss: bool,
}

/// Checks that `undo` of an edit refuses exactly when it must, and for the right reason.
pub fn check_undo(view: &View<'_>, edit: &Edit<'_>, refusal: Option<&UndoError>) -> Result<()> {
    let is_right = if view.setting.target_kind == Kind::SECRET {
        refusal == Some(&UndoError::Secret)
    } else if view.setting.history_limit == 0 {
        refusal == Some(&UndoError::Nothing)
    } else if is_recorded(view, edit.entry)? {
        refusal.is_none()
    } else {
        ensure!(edit.has_met_a_loss, "no revision has {}, and no fault has lost a change", edit.entry);
        count("met: undo of an edit whose record is lost");
        matches!(refusal, Some(UndoError::Unrecorded | UndoError::Nothing))
    };
    ensure!(is_right, "undo of {} is wrong to answer with the refusal {refusal:?}", edit.entry);
    Ok(())
}

fn is_recorded(view: &View<'_>, entry: &String) -> Result<bool> {
    for change in view.history()?.0.iter().flat_map(|revision| &revision.changes) {
        if change.of == Subject::Source
            && let Some(after) = &change.after
            && view.setting.format.read(after)?.contains(entry)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn gaps_are_marked(revisions: &[MergeRevisionSpec]) -> Result<()> {
    for (earlier, later) in revisions.iter().zip(revisions.iter().skip(1)) {
        let is_next = later.revision == earlier.revision + 1;
        let meets = later.digest_before == earlier.digest_after;
        ensure!(!is_next || meets || later.gap, "revision {} hides a gap", later.revision);
    }
    Ok(())
}

/// What is known of a source's entries at one point of the walk.
#[derive(Debug)]
enum Known {
    Nothing,
    Exactly(Entries),
    /// Before an adoption, some of them were the base's.
    AtMost(Entries),
}

impl Known {
    fn of(entries: Option<Entries>) -> Self {
        entries.map_or(Self::Nothing, Self::Exactly)
    }

    fn allows(&self, entries: Option<&Entries>) -> bool {
        match self {
            Self::Nothing => true,
            Self::Exactly(known) => entries == Some(known),
            Self::AtMost(known) => entries.is_some_and(|entries| entries.is_subset(known)),
        }
    }

    fn before_adoption(self) -> Self {
        if let Self::Exactly(entries) = self { Self::AtMost(entries) } else { self }
    }
}

/// What the revisions say of one source.
struct SourceHistory<'a> {
    view: &'a View<'a>,
    backlog: &'a Backlog,
    name: &'a str,
    source: &'a Source,
}

impl SourceHistory<'_> {
    /// Walks back from `live`. Each change must end in what the next one starts from.
    ///
    /// Behind a gap or a pruned revision that is not known, and the walk goes on from the source's next change.
    fn leads_to(&self, live: Option<Entries>, revisions: &[MergeRevisionSpec]) -> Result<()> {
        let Some(object) = self.source.qualified_name() else { return Ok(()) };
        let name = self.name;
        let mut had = Known::of(live);
        let mut expected_number = revisions.last().map_or(0, |last| last.revision);
        for revision in revisions.iter().rev() {
            let number = revision.revision;
            if number != expected_number {
                had = Known::Nothing;
            }
            expected_number = number - 1;
            let changes = revision.changes.iter();
            for change in
                changes.filter(|change| change.of == Subject::Source && change.key == self.source.target_key())
            {
                if change.source == object {
                    let after = self.read(change.after.as_deref(), number)?;
                    ensure!(had.allows(after.as_ref()), "revision {number} gives {name} {after:?}, not {had:?}");
                    had = Known::of(self.read(change.before.as_deref(), number)?);
                } else if change.source.is_empty() {
                    // It went while no controller ran, and may be this source.
                    had = Known::Nothing;
                }
            }
            let is_adopted = |change: &Change| change.of == Subject::Adoption && change.key == self.source.target_key();
            if revision.gap || revision.first {
                had = Known::Nothing;
            } else if revision.changes.iter().any(is_adopted) {
                had = had.before_adoption();
            }
        }
        Ok(())
    }

    /// The source's entries in a text of this revision. A target must really have had them.
    fn read(&self, text: Option<&str>, number: u32) -> Result<Option<Entries>> {
        let Some(text) = text else { return Ok(None) };
        let entries = by(self.name, &self.view.setting.format.read(text)?);
        ensure!(self.backlog.has_shown(&entries), "revision {number} has {entries:?}, which no target has had");
        Ok(Some(entries))
    }
}
