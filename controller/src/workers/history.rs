//! Notes each change of a target as it happens. That takes no request: [`super::revisions`] stores them later.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{KeyState, MergeRevisionSpec, MergeTarget, MergeTargetStatus, Name, Object, ObjectRef, last_manager},
    history::{Draft, Index, Unwritten, settings_digest},
    plan::{SourceChange, Write},
    reconcile::View,
};
use foldhash::HashMap;
use tokio::time::Instant;

use super::Reconciler;
use crate::client::Resource;

/// A burst ends after this much quiet, and in any case after the longer time.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(10);
/// While revisions cannot be stored, those beyond these are given up, and show as a gap.
const MAX_WAITING: usize = 8;
/// How many sources one write names in the log, and in Events.
const MAX_LOGGED: usize = 20;
const MAX_EVENTS: usize = 100;

pub struct Journal {
    /// As it was last planned.
    pub merge_target: Arc<MergeTarget>,
    settings_digest: String,
    /// Each source that may have entries, with its MergeSource. The ledger has no names for those that go.
    names: HashMap<ObjectRef, Name>,
    unwritten: Unwritten,
    /// The burst that goes on, with when it began and when it ends unless more comes.
    pub open: Option<(Draft, Instant, Instant)>,
    pub waiting: VecDeque<Draft>,
    /// What is stored, once that has been listed, with the last revision but for its changes.
    pub stored: Option<(Index, Option<MergeRevisionSpec>)>,
    /// Whether more revisions may be stored than the limit allows.
    pub must_prune: bool,
    /// A revision that got no answer may be stored until then, even after it has been pruned.
    pub unsure_until: Option<Instant>,
    pub is_failing: bool,
}

impl Journal {
    fn new(merge_target: &Arc<MergeTarget>) -> Self {
        Self {
            merge_target: merge_target.clone(),
            settings_digest: settings_digest(&merge_target.spec),
            names: HashMap::default(),
            unwritten: Unwritten::default(),
            open: None,
            waiting: VecDeque::new(),
            stored: None,
            unsure_until: None,
            must_prune: false,
            is_failing: false,
        }
    }

    fn add(&mut self, draft: Draft) {
        let now = Instant::now();
        let apart = match &mut self.open {
            Some((open, since, end)) if now < *end => {
                *end = (now + QUIET).min(*since + LONGEST_BURST);
                open.absorb(draft)
            }
            _ => Some(draft),
        };
        if let Some((ended, ..)) = apart.and_then(|draft| self.open.replace((draft, now, now + QUIET))) {
            self.waiting.push_back(ended);
            self.waiting.truncate(MAX_WAITING);
        }
    }

    /// Gives the sources that are gone their names.
    fn name(&self, changes: &mut [SourceChange]) {
        if changes.iter().any(|change| change.source.is_none()) {
            let names: HashMap<_, _> = self.names.iter().map(|it| (SourceChange::object_digest(it.0), it)).collect();
            for change in changes.iter_mut().filter(|change| change.source.is_none()) {
                change.source = names.get(&change.object).map(|(id, by)| ((*id).clone(), (*by).clone()));
            }
        }
    }
}

impl Reconciler {
    fn with_journal<T>(&self, view: &View, work: impl FnOnce(&mut Journal) -> T) -> T {
        let (merge_target, mut journals) = (&view.snapshot.merge_target, self.histories.lock());
        let journal = journals.entry(merge_target.name()).or_insert_with(|| Journal::new(merge_target));
        if journal.merge_target.metadata.uid != merge_target.metadata.uid {
            *journal = Journal::new(merge_target);
        }
        work(journal)
    }

    /// One with no change yet. None if no history is kept.
    fn draft(&self, journal: &Journal, View { snapshot, plan }: &View, target: &Object) -> Option<Draft> {
        let is_kept = snapshot.merge_target.history_limit() > 0 && !plan.releasing;
        is_kept.then(|| Draft::new(plan, target, &journal.settings_digest, self.client.around().now()))
    }

    fn add_draft(&self, journal: &mut Journal, draft: Draft) {
        journal.add(draft);
        self.cache.queues.histories.add_after(journal.merge_target.name(), QUIET);
    }

    pub(super) fn note_draft(&self, name: &Name, draft: Draft) {
        self.histories.lock().get_mut(name).into_iter().zip([draft]).for_each(|(it, draft)| self.add_draft(it, draft));
    }

    /// Notes a change of the settings or of entries that are not written, and the names of the sources.
    pub(super) fn note_plan(&self, view: &View) {
        let View { snapshot, plan } = view;
        if !plan.is_planned() {
            return;
        }
        self.with_journal(view, |journal| {
            let (old, new) =
                (std::mem::replace(&mut journal.merge_target, snapshot.merge_target.clone()), &snapshot.merge_target);
            if old.metadata.generation != new.metadata.generation {
                let digest = settings_digest(&new.spec);
                let live = snapshot.live.object().filter(|_| digest != journal.settings_digest);
                if let Some(mut draft) = live.and_then(|live| self.draft(journal, view, live)) {
                    draft.changed_settings([&old.spec, &new.spec]);
                    self.add_draft(journal, draft);
                }
                journal.settings_digest = digest;
                if new.history_limit() < old.history_limit() {
                    journal.must_prune = true;
                    self.cache.queues.histories.add(new.name());
                }
            }
            if plan.write == Write::Nothing {
                // A plan that has been written still lists its changes, and those are noted already.
                let unwritten: Vec<_> = plan.changes.iter().filter(|it| !it.changes_target()).cloned().collect();
                let changes = journal.unwritten.complete(&unwritten);
                if let Some(live) = snapshot.live.object()
                    && !changes.is_empty()
                    && let Some(mut draft) = self.draft(journal, view, live)
                {
                    self.add_sources(&mut draft, changes, false);
                    self.add_draft(journal, draft);
                }
            }
            // While a write waits or a key is held, a source that is gone may still have entries.
            if plan.write == Write::Nothing && plan.keys.values().all(|it| it.status.state != Some(KeyState::Held)) {
                journal.names.clear();
                journal.unwritten.retain(&plan.changes);
            }
            let holders = plan.verdicts.iter().filter(|verdict| verdict.usage.entries > 0);
            journal.names.extend(holders.map(|verdict| (verdict.object.clone(), verdict.merge_source.clone())));
        });
    }

    /// The bases that differ from those in the last status, to be noted once this one is stored.
    pub(super) fn changed_bases(&self, view: &View, status: &MergeTargetStatus) -> Option<Draft> {
        let before = view.snapshot.merge_target.status.as_ref().filter(|before| before.target == status.target)?;
        let changed = before.data.iter().filter(|(_, old)| old.is_adopted()).filter_map(|(key, old)| {
            Some((key, [old.base()?, status.data.get(key)?.base()?])).filter(|(_, [old, new])| old != new)
        });
        changed.clone().next()?;
        let live = view.snapshot.live.object()?;
        let mut draft = self.with_journal(view, |journal| self.draft(journal, view, live))?;
        changed
            .for_each(|(key, texts)| draft.changed_base(key, texts, last_manager(&live.metadata).unwrap_or_default()));
        Some(draft)
    }

    /// Notes a write that has succeeded, and returns its sources in words for the log.
    pub(super) fn note_write(&self, view: &View, stored: Option<&Object>, is_reselected: bool) -> String {
        let View { snapshot, plan } = view;
        let changes = self.with_journal(view, |journal| {
            let mut changes = journal.unwritten.complete(&plan.changes);
            journal.name(&mut changes);
            changes
        });
        let written: Vec<_> = changes.iter().filter(|change| change.changes_target()).collect();
        let who = |it: &SourceChange| it.source.as_ref().map_or("(unknown)".into(), |(id, _)| id.name.to_string());
        let word = |it: &&SourceChange| format!("{} +{} -{}", who(it), it.counts().0, it.counts().1);
        let mut words: Vec<_> = written.iter().take(MAX_LOGGED).map(word).collect();
        words.extend((written.len() > MAX_LOGGED).then(|| format!("and {} more", written.len() - MAX_LOGGED)));

        for change in written.iter().filter(|it| it.after.written.is_empty() && !plan.releasing).take(MAX_EVENTS) {
            let message = format!("All entries of {} have left the key {}.", who(change), change.key);
            self.events.tell_once(Resource::MergeTargets, &snapshot.merge_target.metadata, "SourceLeft", &message);
        }
        let is_news = !changes.is_empty() || plan.keys.values().any(|key| key.undoes);
        if is_news && let Some(stored) = stored {
            self.with_journal(view, |journal| {
                let Some(mut draft) = self.draft(journal, view, stored) else { return };
                draft.wrote(plan, snapshot.live.object(), stored);
                self.add_sources(&mut draft, changes, is_reselected);
                self.add_draft(journal, draft);
            });
        }
        words.join(", ")
    }

    fn add_sources(&self, draft: &mut Draft, changes: Vec<SourceChange>, is_reselected: bool) {
        let catalog = self.cache.catalog();
        for change in changes {
            // After a new selector or new settings, the source's last writer may have had no part in this.
            let is_own = !change.is_pinned && (!is_reselected || change.before.written.is_empty());
            let head = change.source.as_ref().and_then(|(id, _)| catalog.objects.get(id));
            let manager = if is_own { head.and_then(|head| head.manager.as_deref()) } else { None };
            draft.changed_source(change, manager.unwrap_or_default().into());
        }
    }
}
