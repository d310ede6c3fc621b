//! Reports on a MergeTarget outside its status: in Events, metrics, the log, and its sources' annotations.

use std::collections::BTreeMap;

use cmmc_shared::{
    api::{KeyState, Kind, MergeTarget, MergeTargetStatus, Object, annotation, condition, validator_reason},
    plan::{Plan, SourceChange},
    reconcile::View,
};
use tracing::{info, warn};

use super::contention::last_writer;
use crate::{
    client::Resource,
    metrics::{Metrics, Readiness, TargetMetrics},
    workers::{Context, events::Notice},
};

/// How many namespaces have a series for each limit of a quota.
const FULLEST: usize = 10;
/// How many keys and sources one write names in a message, and for how many sources it sends Events.
const MAX_KEYS: usize = 10;
const MAX_SOURCES: usize = 20;
const MAX_EVENTS: usize = 100;

/// Reports a plan, with the status that it gives.
pub fn status(context: &Context, view: &View, status: &MergeTargetStatus) {
    let View { snapshot, plan } = view;
    let name = snapshot.merge_target.name();
    measure(&context.metrics, &snapshot.merge_target, plan, status);

    let before = snapshot.merge_target.status.as_ref();
    let reported = before.map(why_not_ready).unwrap_or_default();
    context.events.set_warnings(Resource::MergeTargets, &name, why_not_ready(status), &reported);

    let known_problems = before.map_or(&[][..], |before| &before.problems);
    for problem in status.problems.iter().filter(|problem| !known_problems.contains(problem)) {
        warn!(mergeTarget = %name, key = problem.key, source = problem.source, reason = %problem.reason, "{}", problem.message);
    }
    if status.problems.is_empty() && !known_problems.is_empty() {
        info!(mergeTarget = %name, "no problems are left");
    }
    if !plan.releasing {
        for id in context.verdicts.lock().set(&name, view) {
            context.cache.queues.add_annotation(id);
        }
    }
}

/// Reports a write that has succeeded.
pub fn write(context: &Context, view: &View, changes: &[SourceChange]) {
    let View { snapshot, plan } = view;
    let meta = &snapshot.merge_target.metadata;
    let changes: Vec<_> = changes.iter().filter(|change| change.changes_target()).collect();
    if !plan.releasing {
        for change in changes.iter().filter(|change| change.after.written.is_empty()).take(MAX_EVENTS) {
            let message = format!("All entries of {} have left the key {}.", source_name(change), change.key);
            context.events.inform(meta, "SourceLeft", &message);
        }
    }

    let mut sources = Vec::new();
    for change in changes.iter().take(MAX_SOURCES) {
        let (added, removed) = change.counts();
        sources.push(format!("{} +{added} -{removed}", source_name(change)));
    }
    if changes.len() > MAX_SOURCES {
        sources.push(format!("and {} more", changes.len() - MAX_SOURCES));
    }
    let keys: Vec<_> =
        plan.keys.iter().filter(|(_, key)| key.changes).map(|(name, _)| name.as_str()).take(MAX_KEYS).collect();
    let name = snapshot.merge_target.name();
    let target = plan.target.as_ref().map(ToString::to_string);
    info!(mergeTarget = %name, target, write = ?plan.write, keys = keys.join(","), sources = sources.join(", "), "wrote the target");

    warn_of_undone_edit(context, view);
    for (key, report) in &plan.keys {
        if let Some(loss) = &report.loss {
            context.events.warn(meta, &loss.reason.to_string(), &format!("{key}: {loss}"));
        }
    }
}

fn warn_of_undone_edit(context: &Context, View { snapshot, plan }: &View) {
    let merge_target = &snapshot.merge_target;
    let keys: Vec<_> =
        plan.keys.iter().filter(|(_, key)| key.undoes).map(|(name, _)| name.as_str()).take(MAX_KEYS).collect();
    if keys.is_empty() {
        return;
    }
    let Some(live) = snapshot.live.object() else {
        return context.events.warn(
            &merge_target.metadata,
            "TargetRestored",
            "The target was deleted, and is restored.",
        );
    };
    let mut message = format!("Undid an edit of {} by {}.", keys.join(", "), last_writer(Some(live)));
    if live.kind == Kind::ConfigMap && merge_target.history_limit() > 0 && !plan.releasing {
        let name = merge_target.name();
        message =
            format!("{message} Its lines are in the history: `kubectl cmmc history {name}` lists it as (undone).");
    }
    context.events.warn(&merge_target.metadata, "EditUndone", &message);
}

fn source_name(change: &SourceChange) -> String {
    change.source.as_ref().map_or("(unknown)".into(), |(id, _)| id.name.to_string())
}

/// One warning, or none if it is ready or nothing is wrong.
fn why_not_ready(status: &MergeTargetStatus) -> Vec<Notice> {
    let Some(ready) = condition::find(&status.conditions, condition::READY) else { return Vec::new() };
    if ready.status == "True"
        || matches!(&*ready.reason, "updating" | "suspended" | "targetMissing" | validator_reason::RUNNING)
    {
        return Vec::new();
    }
    let mut reason = ready.reason.clone();
    if let Some(first) = reason.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    vec![Notice { reason, message: ready.message.clone() }]
}

fn measure(metrics: &Metrics, merge_target: &MergeTarget, plan: &Plan, status: &MergeTargetStatus) {
    let mut rejected = BTreeMap::new();
    for verdict in plan.own_verdicts() {
        let Some(problem) = &verdict.problem else { continue };
        // A key that is not managed is a tenant's choice of text, and must not make a series.
        let key = if plan.keys.contains_key(&verdict.key) { verdict.key.clone() } else { String::new() };
        *rejected.entry((key, problem.reason)).or_default() += 1;
    }
    // If no key was planned, a missing object may only mean that it was not read.
    let is_planned = plan.is_planned();
    let is_read = is_planned || plan.next.is_some();
    let ledger = plan.next.as_ref().and_then(|next| next.annotation(annotation::LEDGER));
    let gauges = plan.gauges(&merge_target.spec);
    let ready = condition::find(&status.conditions, condition::READY);
    let lacks_verdict = ready.is_some_and(|ready| ready.reason == validator_reason::UNAVAILABLE);
    let ready = ready.map(|ready| ready.status.clone());
    let mut targets = metrics.targets.lock();
    let figures = targets.entry(merge_target.name()).or_default();
    *figures = TargetMetrics {
        readiness: Readiness { ready: ready.unwrap_or_default(), sources: Some(plan.merge_sources) },
        rejected,
        held_keys: is_planned
            .then(|| plan.keys.values().filter(|key| key.status.state == Some(KeyState::Held)).count()),
        target_bytes: is_read.then(|| plan.next.as_ref().map_or(0, Object::size)),
        ledger_bytes: is_read.then(|| ledger.map_or(0, str::len)),
        gauges: gauges
            .chunk_by(|a, b| a.limit == b.limit)
            .flat_map(|gauges| gauges.iter().take(FULLEST))
            .cloned()
            .collect(),
        expiries: plan
            .keys
            .iter()
            .filter_map(|(name, key)| Some((name.clone(), key.next_expiry?.as_second())))
            .collect(),
        pinned: is_planned.then(|| plan.pinned()),
        is_history_failing: figures.is_history_failing,
        writes: std::mem::take(&mut figures.writes),
        is_validator_unavailable: merge_target.spec.validator.is_some().then_some(lacks_verdict),
        validator_runs: std::mem::take(&mut figures.validator_runs),
    };
}
