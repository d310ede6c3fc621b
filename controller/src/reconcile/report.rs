//! Tells how a MergeTarget stands: its status, its Events, its metrics and its sources' notes.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{KeyState, MergeTarget, MergeTargetStatus, annotation, condition},
    name::Name,
    plan::{Block, Plan},
    problem::{Fault, Reason},
    report::{Setback, target_status},
    select::Snapshot,
};
use tracing::{info, warn};

use super::{RECHECK, Reconciler};
use crate::{
    client::{Error, Resource, Result},
    metrics::{Readiness, TargetFigures},
};

/// How many failures in a row pass without a word in the status.
const PATIENCE: u32 = 5;

impl Reconciler {
    pub(super) async fn report(&self, snapshot: &Snapshot, plan: &Plan, setback: Option<&Setback>) -> Result<()> {
        let merge_target = &snapshot.merge_target;
        let name = merge_target.name();
        let status = target_status(merge_target, plan, setback, &self.client.around().now());
        measure(&self.metrics, &name, plan, &status);
        self.warn_of_trouble(merge_target, &status);
        if !snapshot.releasing {
            self.places.lock().set(&name, &plan.verdicts).into_iter().for_each(|id| self.cache.queues.add_note(id));
        }

        // No watch shows a right that is granted, or CRDs that are upgraded.
        let has_old_crds = merge_target.status.as_ref().is_some_and(|status| status.observed_generation.is_none());
        if has_old_crds || matches!(plan.block, Some(Block::Held(_))) {
            self.cache.queues.targets.add_after(name, RECHECK);
        }
        if merge_target.status.as_ref() != Some(&status) {
            self.set_status(Resource::MergeTargets, &merge_target.metadata, &status).await
        } else if has_old_crds {
            self.cache.refresh(&self.background, Resource::MergeTargets, &merge_target.metadata).await
        } else {
            Ok(())
        }
    }

    /// Says why there is no plan, once that has lasted, so that an old `Ready` does not pass for current.
    pub(super) async fn report_failure(&self, name: &Name, error: &Error) -> Result<()> {
        let has_lasted = self.cache.queues.targets.failures(name) >= PATIENCE && !error.is_stale();
        let Some(merge_target) = self.merge_target(name).filter(|_| has_lasted) else { return Ok(()) };
        let fault = Fault::new(Reason::Incomplete, format_args!("cannot plan: {error}"));
        let status = target_status(
            &merge_target,
            &Plan { block: Some(Block::Held(fault)), ..Plan::default() },
            None,
            &self.client.around().now(),
        );
        // Only `Ready` is news. The rest stays as the last plan left it.
        let mut next = merge_target.status.clone().unwrap_or_default();
        next.conditions.retain(|condition| condition.type_ != condition::READY);
        next.conditions.splice(..0, condition::find(&status.conditions, condition::READY).cloned());
        self.metrics.targets.lock().entry(name.clone()).or_default().readiness.ready = "False".into();
        if merge_target.status.as_ref() == Some(&next) {
            return Ok(());
        }
        self.set_status(Resource::MergeTargets, &merge_target.metadata, &next).await
    }

    /// Stores a status ahead of the target's write, and moves the snapshot on to the version that has it.
    pub(super) async fn store_status(&self, snapshot: &mut Snapshot, status: MergeTargetStatus) -> Result<()> {
        let before = &snapshot.merge_target;
        self.set_status(Resource::MergeTargets, &before.metadata, &status).await?;
        let is_same_spec = |after: &Arc<MergeTarget>| {
            after.metadata.uid == before.metadata.uid && after.metadata.generation == before.metadata.generation
        };
        let after = self.merge_target(&before.name()).filter(is_same_spec);
        snapshot.merge_target = after.ok_or(Error::Incomplete(Resource::MergeTargets.plural()))?;
        Ok(())
    }

    pub(super) fn forget_target(&self, name: &Name) {
        self.metrics.targets.lock().remove(name);
        self.contests.lock().remove(name);
        self.events.forget(Resource::MergeTargets, name);
        self.places.lock().remove(name).into_iter().for_each(|id| self.cache.queues.add_note(id));
    }

    /// One standing warning says why it is not ready, and the log has each new problem once.
    fn warn_of_trouble(&self, merge_target: &MergeTarget, status: &MergeTargetStatus) {
        let warnings = |status: &MergeTargetStatus| {
            let ready = condition::find(&status.conditions, condition::READY);
            let trouble = ready.filter(|ready| {
                ready.status != "True" && !["updating", "suspended", "targetMissing"].contains(&&*ready.reason)
            });
            Vec::from_iter(trouble.map(|ready| (capitalized(&ready.reason), ready.message.clone())))
        };
        let before = merge_target.status.clone().unwrap_or_default();
        let told = warnings(&MergeTargetStatus { conditions: before.conditions, ..MergeTargetStatus::default() });
        self.events.stand(Resource::MergeTargets, &merge_target.name(), warnings(status), &told);

        let name = merge_target.name();
        for problem in status.problems.iter().filter(|problem| !before.problems.contains(problem)) {
            warn!(mergeTarget = %name, key = problem.key, source = problem.source, reason = %problem.reason, "{}", problem.message);
        }
        if status.problems.is_empty() && !before.problems.is_empty() {
            info!(mergeTarget = %name, "no problems are left");
        }
    }
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

fn measure(metrics: &crate::metrics::Metrics, name: &Name, plan: &Plan, status: &MergeTargetStatus) {
    let mut rejected = BTreeMap::new();
    for (verdict, fault) in plan.verdicts.iter().filter_map(|verdict| Some((verdict, verdict.fault.as_ref()?))) {
        // A key that is not managed is a tenant's choice of text, and must not make a series.
        let key = if plan.keys.contains_key(&verdict.key) { verdict.key.clone() } else { String::new() };
        *rejected.entry((key, fault.reason)).or_default() += 1;
    }
    // With these blocks no key was looked at, and no object may only mean that none was read.
    let is_planned = !matches!(plan.block, Some(Block::Held(_) | Block::InvalidTarget(_) | Block::Conflict(_)));
    let is_read = is_planned || plan.next.is_some();
    let ledger = plan.next.as_ref().and_then(|next| next.annotation(annotation::LEDGER));
    let mut targets = metrics.targets.lock();
    let figures = targets.entry(name.clone()).or_default();
    *figures = TargetFigures {
        readiness: Readiness {
            ready: condition::find(&status.conditions, condition::READY)
                .map(|ready| ready.status.clone())
                .unwrap_or_default(),
            sources: Some(plan.merge_sources),
        },
        rejected,
        held_keys: is_planned
            .then(|| plan.keys.values().filter(|key| key.status.state == Some(KeyState::Held)).count()),
        target_bytes: is_read.then(|| plan.next.as_ref().map_or(0, cmmc_shared::object::Object::size)),
        ledger_bytes: is_read.then(|| ledger.map_or(0, str::len)),
        writes: std::mem::take(&mut figures.writes),
    };
}
