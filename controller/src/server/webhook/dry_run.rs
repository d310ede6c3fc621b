//! Plans one MergeTarget as if a source's change were stored, and reports what is wrong with the changed fragments.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Diagnostic, Kind, MergeTarget, MergeTargetSpec, Name, Object, Quota, Reason, State},
    fragment::revocation::Edit,
    plan::{Plan, Verdict},
    select::{Body, Catalog, Feed, Head, Snapshot, Source, Stage},
};
use tokio::time::timeout;

use super::review::{Caller, Judgement, Reviewer};
use crate::{
    client::Result,
    fetch::{cache, remote},
};

/// A review holds one of a few permits while it reads another cluster, so it must not wait long for one that hangs.
const REMOTE_DEADLINE: Duration = Duration::from_millis(700);

pub struct DryRun<'a> {
    pub reviewer: &'a Reviewer,
    pub merge_target: Name,
    /// The MergeSources through which the object would feed the MergeTarget.
    pub merge_sources: BTreeSet<Name>,
    pub old: Option<&'a Object>,
    pub new: &'a Arc<Object>,
}

/// How many of the other sources to check. A change is allowed without waiting for their slow checks, but it is refused
/// only after all of them.
#[derive(Clone, Copy)]
pub enum OtherSources {
    WithinBudget,
    All,
}

impl DryRun<'_> {
    pub async fn run(&self, others: OtherSources) -> Result<Judgement> {
        let Reviewer { cache, client, .. } = self.reviewer;
        let id = self.new.id();
        let new_feeds = feeds_of(&cache.catalog(), self.new);
        let Some(mut snapshot) = self.snapshot(others, &new_feeds).await? else { return Ok(Judgement::default()) };
        snapshot.refused_fragments = snapshot.stored_rejections();
        snapshot.refused_fragments.retain(|rejected| rejected.object != id);
        self.put_new_object(&mut snapshot, &new_feeds);
        snapshot.now = client.surroundings().now().0;
        let pins = snapshot.merge_target.unpin(&id.name);
        let merge_target = snapshot.merge_target.clone();
        let old_feeds = self.old.map(|old| feeds_of(&cache.catalog(), old)).unwrap_or_default();
        let plan = cache::plan(client.surroundings().planner, snapshot).await.plan;

        let mut judgement = Judgement::default();
        for verdict in plan.verdicts.iter().filter(|verdict| verdict.object == id) {
            if let Some(problem) = &verdict.problem
                && self.may_show(problem, &merge_target)
                && self.is_caused_by_change(problem, verdict, &old_feeds)
            {
                if self.only_revokes(verdict, &plan, &merge_target, &new_feeds).await {
                    judgement.warnings.push(self.message(verdict, problem));
                } else {
                    judgement.errors.push(self.message(verdict, problem));
                }
            }
            let warnings = verdict.warnings.iter().filter(|warning| self.may_show(warning, &merge_target));
            judgement.warnings.extend(warnings.map(|warning| self.message(verdict, warning)));
        }
        for pin in pins {
            judgement.warnings.push(format!("MergeTarget {}: {}: {}", self.merge_target, pin.key, pin.remark()));
        }
        Ok(judgement)
    }

    fn is_routed(&self, feed: &Feed) -> bool {
        self.merge_sources.contains(&feed.merge_source.name())
    }

    /// Returns None if the MergeTarget is gone, or if its target is in a cluster that cannot be read in time.
    async fn snapshot(&self, others: OtherSources, new_feeds: &[Feed]) -> Result<Option<Snapshot>> {
        let Reviewer { caller, cache, client } = self.reviewer;
        let routed = new_feeds.iter().filter(|feed| self.is_routed(feed));
        let is_excluded = routed.flat_map(|feed| &feed.sources).all(|source| source.excluded.is_some());
        if is_excluded || *caller == Caller::Unknown {
            return Ok(isolated_snapshot(&cache.catalog(), &self.merge_target));
        }
        let snapshot = match others {
            OtherSources::WithinBudget => cache.snapshot_within_budget(client, &self.merge_target).await?,
            OtherSources::All => cache.snapshot(client, &self.merge_target).await?,
        };
        let Some(mut snapshot) = snapshot else { return Ok(None) };
        let read = timeout(REMOTE_DEADLINE, remote::read_target(client, &mut snapshot, &mut None)).await;
        Ok(matches!(read, Ok(Ok(()))).then_some(snapshot))
    }

    /// Replaces the stored object with the new one in every feed.
    fn put_new_object(&self, snapshot: &mut Snapshot, new_feeds: &[Feed]) {
        let id = self.new.id();
        for feed in &mut snapshot.feeds {
            let stored = feed.sources.extract_if(.., |source| source.id == id).last();
            // The key service is asked only about stored objects, so a fragment with a new data key is not judged.
            let unwrapped = stored.and_then(|source| source.unwrapped);
            let name = feed.merge_source.name();
            let same_feed = new_feeds.iter().filter(|new| new.merge_source.name() == name && self.is_routed(new));
            for source in same_feed.flat_map(|new| &new.sources) {
                let stage = Stage::Fetched((&self.new.data).into());
                let source = Source { stage, unwrapped: unwrapped.clone(), ..source.clone() };
                feed.sources.insert(feed.sources.partition_point(|other| other.id < id), source);
            }
        }
    }

    /// Whether the caller may learn of a problem.
    ///
    /// Some problems say whether an entry is in a Secret. A source's annotation says that too, but only after a stored
    /// write, which the target's owner sees. With dry runs or refused writes, a caller could try many guesses unseen.
    fn may_show(&self, problem: &Diagnostic, merge_target: &MergeTarget) -> bool {
        let is_secret = merge_target.spec.target_kind == Kind::Secret;
        let mut keys = merge_target.spec.data.values();
        match problem.reason {
            // A cycle names other MergeTargets.
            Reason::Cycle => self.reviewer.caller == Caller::Verified,
            Reason::Conflict | Reason::Foreign | Reason::Repeated | Reason::Overridden => !is_secret,
            Reason::Schema => !is_secret || keys.all(|key| key.rules.is_empty() && key.json_schema.is_empty()),
            Reason::Rule => !is_secret || keys.all(|key| key.rules.is_empty()),
            _ => true,
        }
    }

    /// Whether a problem is about a fragment that this change adds or edits. Emptying a fragment is always allowed.
    fn is_caused_by_change(&self, problem: &Diagnostic, verdict: &Verdict, old_feeds: &[Feed]) -> bool {
        // This is None if the change has misspelled the key.
        let value = self.new.data.get(&verdict.source_key);
        let is_emptied = value.is_some_and(|value| value.bytes().trim_ascii().is_empty());
        let is_unchanged = old_feeds.iter().any(|feed| feed.merge_source.name() == verdict.merge_source)
            && self.old.is_some_and(|old| old.data.get(&verdict.source_key) == value);
        !is_emptied && !is_unchanged && !matches!(problem.reason, Reason::Forbidden | Reason::Incomplete)
    }

    /// Whether a rejected edit only removes entries, which the controller will carry out. A plan that has the target
    /// shows that. Otherwise the old and the new text are compared.
    async fn only_revokes(
        &self,
        verdict: &Verdict,
        plan: &Plan,
        merge_target: &Arc<MergeTarget>,
        new_feeds: &[Feed],
    ) -> bool {
        let Some(old) = self.old else { return false };
        let Some(source) = new_feeds.iter().find_map(|feed| feed.sources.first()) else { return false };
        let mut changes = plan.changes.iter().filter(|change| change.key == verdict.key);
        let is_changed = changes.any(|change| change.source.as_ref().is_some_and(|(id, _)| *id == verdict.object));
        if verdict.state == State::Stale && is_changed {
            return true;
        }
        let edit = Edit { source: source.clone(), old: old.clone(), new: self.new.clone() };
        let merge_target = merge_target.clone();
        let verdict = verdict.clone();
        let compare = move || edit.only_revokes(&verdict.source_key, &merge_target, &verdict.key);
        self.reviewer.client.surroundings().planner.run(old.size() + self.new.size(), compare).await
    }

    fn message(&self, verdict: &Verdict, problem: &Diagnostic) -> String {
        format!("MergeTarget {}: {}: {}: {problem}", self.merge_target, verdict.key, problem.reason)
    }
}

/// The feeds that would take from this object, each with it as its only source.
pub fn feeds_of(catalog: &Catalog, object: &Object) -> Vec<Feed> {
    let id = object.id();
    let head = Head::of(&object.metadata);
    let candidates = catalog.sources_selecting(id.kind, &head.labels).into_iter();
    let selecting = candidates.filter(|source| catalog.selects(source, &id, &head.labels) == Some(true));
    let feeds = selecting.map(|source| Feed::select(catalog, source, [(&id, &head)]));
    feeds.filter(|feed| feed.sources.iter().any(|source| matches!(source.stage, Stage::Selected))).collect()
}

/// A snapshot in which a fragment meets only the checks on itself. It has no other source, no target, no pin and no key
/// to decrypt with, so no answer can reveal one. Whatever needs them, such as a check of the whole value, is off.
fn isolated_snapshot(catalog: &Catalog, name: &Name) -> Option<Snapshot> {
    let stored = catalog.merge_targets.get(name)?;
    let mut spec = MergeTargetSpec { pins: Vec::new(), per_namespace: Quota::default(), ..stored.spec.clone() };
    for key in spec.data.values_mut() {
        key.init.clear();
        key.footer.clear();
        key.json_schema.clear();
        key.rules.clear();
    }
    let mut merge_target = MergeTarget::new(&name.name, spec);
    merge_target.metadata.namespace = Some(name.namespace.to_string());
    let mut snapshot = catalog.snapshot(&Arc::new(merge_target));
    snapshot.live = Body::Missing;
    snapshot.rivals.clear();
    for feed in &mut snapshot.feeds {
        feed.sources.clear();
    }
    Some(snapshot)
}
