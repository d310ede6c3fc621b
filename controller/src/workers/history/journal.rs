//! One MergeTarget's changes that are not stored yet. Changes in quick succession make one draft of a revision.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{KeyState, MergeTarget, Name, Object, ObjectRef},
    history::{Adoptions, Draft, Unwritten, settings_digest},
    plan::{SourceChange, Write},
    reconcile::View,
};
use foldhash::HashMap;
use tokio::time::Instant;

use super::{Context, Revisions};

/// A burst ends after this much quiet, and in any case after the longer time.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(10);
/// While revisions cannot be stored, further drafts are dropped, and show as a gap.
const MAX_WAITING: usize = 8;

pub struct Journal {
    context: Arc<Context>,
    /// As it was last planned.
    pub merge_target: Arc<MergeTarget>,
    settings_digest: String,
    /// Each source that may have entries, with its MergeSource. The ledger has no names for those that go.
    names: HashMap<ObjectRef, Name>,
    unwritten: Unwritten,
    pub adoptions: Adoptions,
    /// The digest of the target before a write that got no answer, and that may have changed it.
    pub unanswered_from: Option<u64>,
    /// Boxed, because most journals have none.
    burst: Option<Box<Burst>>,
    /// The drafts of the bursts that have ended.
    pub waiting: VecDeque<Draft>,
    /// What is stored, once that has been listed.
    pub revisions: Option<Revisions>,
    /// Whether more revisions may be stored than the limit allows.
    pub must_prune: bool,
    /// A revision that got no answer may be stored until then, even after it has been pruned.
    pub unsure_until: Option<Instant>,
    pub is_failing: bool,
}

struct Burst {
    draft: Draft,
    start: Instant,
    /// When it ends unless more comes.
    end: Instant,
}

impl Journal {
    pub fn new(context: &Arc<Context>, merge_target: &Arc<MergeTarget>) -> Self {
        Self {
            context: context.clone(),
            merge_target: merge_target.clone(),
            settings_digest: settings_digest(&merge_target.spec),
            names: HashMap::default(),
            unwritten: Unwritten::default(),
            adoptions: Adoptions::default(),
            unanswered_from: None,
            burst: None,
            waiting: VecDeque::new(),
            revisions: None,
            must_prune: false,
            unsure_until: None,
            is_failing: false,
        }
    }

    pub fn is_of(&self, merge_target: &MergeTarget) -> bool {
        self.merge_target.metadata.uid == merge_target.metadata.uid
    }

    /// A draft with no change yet. None if no history is kept.
    pub fn new_draft(&self, View { snapshot, plan }: &View, target: &Object) -> Option<Draft> {
        if snapshot.merge_target.history_limit() == 0 || plan.releasing {
            return None;
        }
        Some(Draft::new(plan, target, &self.settings_digest, self.context.now()))
    }

    pub fn add(&mut self, mut draft: Draft) {
        self.context.cache.queues.histories.add_after(self.merge_target.name(), QUIET);
        let now = Instant::now();
        if let Some(burst) = &mut self.burst
            && now < burst.end
        {
            burst.end = (now + QUIET).min(burst.start + LONGEST_BURST);
            // A draft that needs a revision of its own is given back.
            let Some(separate) = burst.draft.absorb(draft) else { return };
            draft = separate;
        }
        if let Some(ended) = self.burst.replace(Box::new(Burst { draft, start: now, end: now + QUIET })) {
            self.waiting.push_back(ended.draft);
            self.waiting.truncate(MAX_WAITING);
        }
    }

    /// Adds a draft with these changes, and names who made each.
    pub fn add_with_sources(&mut self, mut draft: Draft, changes: Vec<SourceChange>, is_reselected: bool) {
        for change in changes {
            // After a new selector or new settings, the source's last writer may have had no part in this.
            let is_own = !change.is_pinned && (!is_reselected || change.before.written.is_empty());
            let catalog = self.context.cache.catalog();
            let head = change.source.as_ref().and_then(|(id, _)| catalog.objects.get(id));
            let manager = if is_own { head.and_then(|head| head.manager.as_deref()) } else { None };
            draft.changed_source(change, manager.unwrap_or_default().into());
        }
        self.add(draft);
    }

    /// Completes a plan's changes with the entries that are not in the target, and the names of sources that are gone.
    pub fn complete(&mut self, changes: &[SourceChange]) -> Vec<SourceChange> {
        let mut changes = self.unwritten.complete(changes);
        if changes.iter().any(|change| change.source.is_none()) {
            let names: HashMap<_, _> =
                self.names.iter().map(|(id, by)| (SourceChange::object_digest(id), (id, by))).collect();
            for change in changes.iter_mut().filter(|change| change.source.is_none()) {
                change.source = names.get(&change.object).map(|&(id, by)| (id.clone(), by.clone()));
            }
        }
        changes
    }

    /// Records what a plan changes without a write: an adoption, the settings, and entries that are not in the target.
    pub fn record_plan(&mut self, view: &View) {
        let View { snapshot, plan } = view;
        self.record_adoption(view);
        self.record_settings(view);
        if plan.write == Write::Nothing {
            // A plan that has been written still lists its changes, and those are recorded already.
            let unwritten: Vec<_> = plan.changes.iter().filter(|change| !change.changes_target()).cloned().collect();
            let changes = self.unwritten.complete(&unwritten);
            if !changes.is_empty()
                && let Some(live) = snapshot.live.object()
                && let Some(draft) = self.new_draft(view, live)
            {
                let is_reselected = false;
                self.add_with_sources(draft, changes, is_reselected);
            }
            // While a write waits or a key is held, a source that is gone may still have entries.
            if plan.keys.values().all(|key| key.status.state != Some(KeyState::Held)) {
                self.names.clear();
                self.unwritten.retain(&plan.changes);
            }
        }
        let owners = plan.verdicts.iter().filter(|verdict| verdict.usage.entries > 0);
        self.names.extend(owners.map(|verdict| (verdict.object.clone(), verdict.merge_source.clone())));
    }

    pub fn record_adoption(&mut self, view: &View) {
        if let Some((changes, digest_before)) = self.adoptions.notice(&view.plan)
            && let Some(live) = view.snapshot.live.object()
            && let Some(mut draft) = self.new_draft(view, live)
        {
            let is_known = digest_before != self.unanswered_from;
            draft.adopted(changes, if is_known { digest_before } else { None }, live);
            self.add(draft);
        }
    }

    fn record_settings(&mut self, view: &View) {
        let new = &view.snapshot.merge_target;
        let old = std::mem::replace(&mut self.merge_target, new.clone());
        if old.metadata.generation == new.metadata.generation {
            return;
        }
        let digest = settings_digest(&new.spec);
        if digest != self.settings_digest
            && let Some(live) = view.snapshot.live.object()
            && let Some(mut draft) = self.new_draft(view, live)
        {
            draft.changed_settings([&old.spec, &new.spec]);
            self.add(draft);
        }
        self.settings_digest = digest;
        if new.history_limit() < old.history_limit() {
            self.must_prune = true;
            self.context.cache.queues.histories.add(new.name());
        }
    }

    /// Ends the burst and the wait for an unanswered request, if they are over. Returns when the next of them will be.
    pub fn run_timers(&mut self) -> Option<Instant> {
        let now = Instant::now();
        if let Some(ended) = self.burst.take_if(|burst| burst.end <= now) {
            self.waiting.push_back(ended.draft);
        }
        if self.unsure_until.take_if(|until| *until <= now).is_some() {
            self.revisions = None;
            self.must_prune = true;
        }
        self.burst.iter().map(|burst| burst.end).chain(self.unsure_until).min()
    }
}
