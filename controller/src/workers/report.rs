//! Tells how a MergeTarget stands: its Events, its metrics and its sources' notes.

use std::collections::BTreeMap;

use cmmc_shared::{
    api::{KeyState, MergeTarget, MergeTargetStatus, Name, Object, annotation, condition},
    plan::Plan,
    reconcile::View,
};
use tracing::{info, warn};

use super::Reconciler;
use crate::{
    client::Resource,
    metrics::{Metrics, Readiness, TargetFigures},
};

/// How many namespaces have a series for each limit of a quota.
const FULLEST: usize = 10;

impl Reconciler {
    pub(super) fn tell(&self, View { snapshot, plan }: &View, status: &MergeTargetStatus) {
        let name = snapshot.merge_target.name();
        measure(&self.metrics, &snapshot.merge_target, plan, status);
        self.warn_of_trouble(&snapshot.merge_target, status);
        if !plan.releasing {
            self.verdicts.lock().set(&name, &plan.verdicts).into_iter().for_each(|id| self.cache.queues.add_note(id));
        }
    }

    pub(super) fn forget_target(&self, name: &Name) {
        self.metrics.targets.lock().remove(name);
        self.memories.lock().remove(name);
        self.histories.lock().remove(name);
        self.events.forget(Resource::MergeTargets, name);
        self.verdicts.lock().remove(name).into_iter().for_each(|id| self.cache.queues.add_note(id));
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
        let reported = warnings(&MergeTargetStatus { conditions: before.conditions, ..MergeTargetStatus::default() });
        self.events.stand(Resource::MergeTargets, &merge_target.name(), warnings(status), &reported);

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

fn measure(metrics: &Metrics, merge_target: &MergeTarget, plan: &Plan, status: &MergeTargetStatus) {
    let mut rejected = BTreeMap::new();
    for (verdict, problem) in plan.own_verdicts().filter_map(|verdict| Some((verdict, verdict.problem.as_ref()?))) {
        // A key that is not managed is a tenant's choice of text, and must not make a series.
        let key = if plan.keys.contains_key(&verdict.key) { verdict.key.clone() } else { String::new() };
        *rejected.entry((key, problem.reason)).or_default() += 1;
    }
    // Where no key was looked at, no object may only mean that none was read.
    let is_planned = plan.is_planned();
    let is_read = is_planned || plan.next.is_some();
    let ledger = plan.next.as_ref().and_then(|next| next.annotation(annotation::LEDGER));
    let gauges = plan.gauges(&merge_target.spec);
    let mut targets = metrics.targets.lock();
    let figures = targets.entry(merge_target.name()).or_default();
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
        target_bytes: is_read.then(|| plan.next.as_ref().map_or(0, Object::size)),
        ledger_bytes: is_read.then(|| ledger.map_or(0, str::len)),
        gauges: gauges.chunk_by(|a, b| a.limit == b.limit).flat_map(|it| it.iter().take(FULLEST)).cloned().collect(),
        expiries: plan.keys.iter().filter_map(|(key, it)| Some((key.clone(), it.next_expiry?.as_second()))).collect(),
        pinned: is_planned.then(|| plan.pinned()),
        is_history_failing: figures.is_history_failing,
        writes: std::mem::take(&mut figures.writes),
    };
}
