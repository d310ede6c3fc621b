//! Keeps each MergeTarget's history. The target worker records a change in the [`Journal`], which takes no request.
//! This worker later stores it as a MergeRevision, and prunes the old ones.

mod journal;
mod revisions;

use std::{collections::HashMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeTargetStatus, Name, Object, last_manager},
    history::{Adoptions, Draft},
    plan::SourceChange,
    reconcile::View,
};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::Instant;

use self::{journal::Journal, revisions::Revisions};
use super::{Context, pool::Worker};
use crate::client::{Error, Result};

pub struct History {
    context: Arc<Context>,
    /// The catalog may be locked while this is, and not the other way round. The boxes keep the table's free slots small.
    journals: Mutex<HashMap<Name, Box<Journal>>>,
}

impl History {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, journals: Mutex::default() }
    }

    /// The journal of a plan's MergeTarget. One that was deleted and created again starts a new one.
    fn journal_for(&self, view: &View) -> MappedMutexGuard<'_, Journal> {
        let merge_target = &view.snapshot.merge_target;
        MutexGuard::map(self.journals.lock(), |journals| {
            let new_journal = || Box::new(Journal::new(&self.context, merge_target));
            let journal = journals.entry(merge_target.name()).or_insert_with(new_journal);
            if !journal.is_of(merge_target) {
                *journal = new_journal();
            }
            journal.as_mut()
        })
    }

    fn journal(&self, name: &Name) -> Option<MappedMutexGuard<'_, Journal>> {
        MutexGuard::try_map(self.journals.lock(), |journals| journals.get_mut(name).map(Box::as_mut)).ok()
    }

    pub fn record_plan(&self, view: &View) {
        if view.plan.is_planned() {
            self.journal_for(view).record_plan(view);
        }
    }

    /// What a plan that has been written has changed of each source.
    pub fn changes_of(&self, view: &View) -> Vec<SourceChange> {
        self.journal_for(view).complete(&view.plan.changes)
    }

    /// `stored` is the target after the write, unless that deleted it.
    pub fn record_write(&self, view: &View, stored: Option<&Object>, changes: Vec<SourceChange>, is_reselected: bool) {
        let has_changes = !changes.is_empty() || view.plan.keys.values().any(|key| key.undoes);
        let mut journal = self.journal_for(view);
        journal.record_adoption(view);
        journal.adoptions.wrote(&view.plan);
        journal.unanswered_from = None;
        if has_changes
            && let Some(stored) = stored
            && let Some(mut draft) = journal.new_draft(view, stored)
        {
            draft.wrote(&view.plan, view.snapshot.live.object(), stored);
            journal.add_with_sources(draft, changes, is_reselected);
        }
    }

    /// The write may have been stored. An adoption that follows must then show the gap, and not span it.
    pub fn record_unanswered_write(&self, view: &View) {
        self.journal_for(view).unanswered_from = Some(view.plan.digest_before);
    }

    /// A draft of the bases that differ between the last status and this one. [`Self::record`] it once that is stored.
    pub fn draft_changed_bases(&self, view: &View, status: &MergeTargetStatus) -> Option<Draft> {
        let before = view.snapshot.merge_target.status.as_ref().filter(|before| before.target == status.target)?;
        let live = view.snapshot.live.object()?;
        let mut draft = None;
        for (key, old) in before.data.iter().filter(|(_, old)| old.is_written()) {
            // What the base loses to an adoption is recorded as that adoption.
            if !view.plan.handed_over.contains(key)
                && let Some(old) = old.base()
                && let Some(new) = status.data.get(key).and_then(|new| new.base())
                && old != new
            {
                let draft = match &mut draft {
                    Some(draft) => draft,
                    None => draft.insert(self.journal_for(view).new_draft(view, live)?),
                };
                draft.changed_base(key, [old, new], last_manager(&live.metadata).unwrap_or_default());
            }
        }
        draft
    }

    pub fn record(&self, name: &Name, draft: Draft) {
        if let Some(mut journal) = self.journal(name) {
            journal.add(draft);
        }
    }

    pub fn forget(&self, name: &Name) {
        self.journals.lock().remove(name);
    }

    /// After a restore of etcd, other revisions may be stored than we remember, and the target may be another.
    pub async fn forget_revisions_at_each_relist(&self) {
        loop {
            self.context.cache.next_relist().await;
            for journal in self.journals.lock().values_mut() {
                journal.revisions = None;
                journal.adoptions = Adoptions::default();
            }
        }
    }

    async fn store_revisions(&self, name: &Name) -> Result<()> {
        let client = &self.context.background;
        loop {
            let (merge_target, draft, known) = {
                let Some(mut journal) = self.journal(name) else { return Ok(()) };
                if let Some(due) = journal.run_timers() {
                    let delay = due.duration_since(Instant::now()).max(Duration::from_millis(1));
                    self.context.cache.queues.histories.add_after(name.clone(), delay);
                }
                if journal.waiting.is_empty() && !journal.must_prune {
                    return Ok(());
                }
                // The revisions are put back only on success, so after a failure they are listed again.
                (journal.merge_target.clone(), journal.waiting.front().cloned(), journal.revisions.take())
            };
            let mut revisions = match known {
                Some(revisions) => revisions,
                None => Revisions::list(client, &merge_target).await?,
            };
            if let Some(draft) = &draft
                && merge_target.history_limit() > 0
            {
                revisions.create(client, &merge_target, draft).await?;
            }
            // While we waited, the MergeTarget may have been replaced, or have got a lower limit.
            if let Some(mut journal) = self.journal(name) {
                if draft.is_some() && journal.is_of(&merge_target) {
                    journal.waiting.pop_front();
                }
                journal.must_prune = true;
            }
            revisions.prune(client, &merge_target).await?;
            if let Some(mut journal) = self.journal(name) {
                journal.must_prune = journal.merge_target.history_limit() < merge_target.history_limit();
                journal.revisions = journal.is_of(&merge_target).then_some(revisions);
                journal.is_failing = false;
            }
            if let Some(figures) = self.context.metrics.targets.lock().get_mut(name) {
                figures.is_history_failing = false;
            }
        }
    }

    /// Drops the waiting drafts, so that the next revision shows a gap, and warns once.
    fn give_up(&self, name: &Name, cause: &str) {
        let Some(mut journal) = self.journal(name) else { return };
        journal.waiting.clear();
        journal.must_prune = false;
        if !journal.is_failing {
            journal.is_failing = true;
            let message = format!("Cannot record history, and merging goes on: {cause}");
            self.context.events.warn(&journal.merge_target.metadata, "HistoryFailed", &message);
            if let Some(figures) = self.context.metrics.targets.lock().get_mut(name) {
                figures.is_history_failing = true;
            }
        }
    }
}

impl Worker for History {
    type Key = Name;
    const NAME: &'static str = "history";

    async fn reconcile(&self, name: &Name, _: Instant) -> Result<()> {
        match self.store_revisions(name).await {
            Ok(()) => {}
            Err(error) if error.code() == Some(404) => self.give_up(name, "the CRD of MergeRevision is not installed"),
            Err(error) if error.is_refusal() => self.give_up(name, &error.to_string()),
            Err(error) => {
                if matches!(error, Error::Unanswered(_))
                    && let Some(mut journal) = self.journal(name)
                {
                    journal.unsure_until = Some(Instant::now() + self.context.background.timeout());
                }
                return Err(error);
            }
        }
        Ok(())
    }
}
