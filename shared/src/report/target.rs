//! A MergeTarget's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Claim, claim, conditions};
use crate::{
    api::{
        KeyState, KeyStatus, MergeTarget, MergeTargetStatus, NO, Problem, Reason, YES,
        condition::{AVAILABLE, DEGRADED, PROGRESSING, READY, ROLLBACK_SAFE, STALLED, UPGRADEABLE, VALIDATION},
        count,
    },
    ledger::go,
    plan::{Block, Plan, Write},
};

const MAX_PROBLEMS: usize = 100;

/// Why a write that the plan allows has not happened.
#[derive(Clone, Debug)]
pub enum Setback {
    /// It failed, and may work later.
    Failed(String),
    /// The API server will not take it until a person acts.
    Refused(String),
    /// Another writer keeps undoing it.
    Contested(String),
}

pub fn target_status(
    merge_target: &MergeTarget,
    plan: &Plan,
    setback: Option<&Setback>,
    now: &Time,
) -> MergeTargetStatus {
    let before = merge_target.status.clone().unwrap_or_default();
    let has_our_crds = go::has_our_crds(before.observed_generation);
    let mut problems = plan.problems();
    let claims = claims(plan, setback, &problems, has_our_crds);
    let conditions = conditions(claims, &before.conditions, merge_target.metadata.generation, now);

    let mut status = match &plan.block {
        // Nothing was planned, so what is stored must stay: it may be the only record of the base.
        Some(Block::InvalidTarget(_) | Block::Held(_) | Block::Conflict(_)) => before,
        _ => MergeTargetStatus {
            target: plan.target.as_ref().map(ToString::to_string),
            cluster: plan.cluster.clone(),
            newly_created: if plan.created { YES } else { NO }.into(),
            data: plan.keys.iter().map(|(key, report)| (key.clone(), report.status.clone())).collect(),
            ledger: plan.ledger_copy.clone(),
            ..MergeTargetStatus::default()
        },
    };
    if !has_our_crds {
        return MergeTargetStatus { conditions, ..go::pruned(status) };
    }
    status.problem_count = count(problems.len());
    problems.truncate(MAX_PROBLEMS);
    status.refused_merge_sources = count(plan.refused_merge_sources.len());
    status.warnings = plan.all_warnings();
    status.warning_count = count(status.warnings.len());
    status.warnings.truncate(MAX_PROBLEMS);
    MergeTargetStatus { observed_generation: merge_target.metadata.generation, problems, conditions, ..status }
}

/// The status once a former target is released: it is about the new one, and has not seen the new spec.
pub fn released_status(merge_target: &MergeTarget) -> MergeTargetStatus {
    let before = merge_target.status.clone().unwrap_or_default();
    MergeTargetStatus {
        observed_generation: before.observed_generation,
        target: before.observed_generation.and(merge_target.target().ok()).map(|target| target.to_string()),
        cluster: before.cluster,
        conditions: before.conditions,
        ..MergeTargetStatus::default()
    }
}

/// The status when there is no plan to report. Only `Ready` is news, and the rest stays as the last plan left it.
pub fn unplanned_status(merge_target: &MergeTarget, cause: &str, now: &Time) -> MergeTargetStatus {
    let mut status = merge_target.status.clone().unwrap_or_default();
    let ready = claim(READY, false, "errorUpdating", format!("cannot plan: {cause}"));
    let ready = conditions(vec![ready], &status.conditions, merge_target.metadata.generation, now);
    status.conditions.retain(|condition| condition.type_ != READY);
    status.conditions.splice(..0, ready);
    status
}

/// Whether the write would leave a base that only the plan knows, so that the status must be stored before it.
pub fn must_store_first(merge_target: &MergeTarget, plan: &Plan) -> bool {
    let stored = |key: &str| merge_target.status.as_ref()?.data.get(key);
    let unstored = |(key, report): (&String, &crate::plan::KeyReport)| {
        let planned = &report.status;
        planned.state != Some(KeyState::Held)
            && stored(key)
                .is_none_or(|stored| stored.base() != planned.base() || stored.is_created() != planned.is_created())
    };
    plan.keys.iter().any(unstored)
}

fn claims(plan: &Plan, setback: Option<&Setback>, problems: &[Problem], has_our_crds: bool) -> Vec<Claim> {
    let is_held = |status: &KeyStatus| status.state == Some(KeyState::Held);
    let mut held: Vec<_> =
        plan.keys.iter().filter(|(_, key)| is_held(&key.status)).map(|(key, _)| key.as_str()).collect();
    let holds_pattern = |(key, problem): &&(String, crate::api::Diagnostic)| {
        !plan.keys.contains_key(key) && problem.reason != Reason::Conflict
    };
    held.extend(plan.problems.iter().filter(holds_pattern).map(|(key, _)| key.as_str()));
    let waits = plan.write != Write::Nothing;
    let (ready, stalled) = readiness(plan, setback, &held, problems);

    let sources = plan.merge_sources;
    let validation = if problems.is_empty() {
        claim(VALIDATION, true, "noValidationErrors", format!("{sources} MergeSources reporting valid data."))
    } else {
        claim(VALIDATION, false, "validationErrors", summary(problems.iter()))
    };
    let is_planned = !matches!(plan.block, Some(Block::InvalidTarget(_) | Block::Conflict(_)));
    let available = if plan.exists
        && is_planned
        && plan.keys.values().all(|key| key.status.is_adopted() || !(key.changes || is_held(&key.status)))
    {
        claim(AVAILABLE, true, "targetMerged", "The target has a valid merge.")
    } else {
        claim(AVAILABLE, false, "notMerged", "The target has not been merged yet.")
    };
    let progressing = if waits {
        claim(PROGRESSING, true, "changeWaiting", "A change waits to be written.")
    } else if !plan.waiting.is_empty() {
        claim(PROGRESSING, true, "checksWaiting", "Some sources' changes wait to be checked.")
    } else {
        claim(PROGRESSING, false, "nothingToWrite", "No change waits to be written.")
    };
    let degraded = if problems.is_empty() {
        claim(DEGRADED, false, "noProblems", "No fragment is rejected, and no key is held.")
    } else {
        let rejected = problems.iter().filter(|problem| problem.source.is_some()).count();
        // A doubt about the sources stands under no key, and holds none.
        let held = held.iter().filter(|key| !key.is_empty()).count();
        claim(DEGRADED, true, "problemsFound", format!("{rejected} fragment(s) rejected, {held} key(s) held."))
    };
    let upgradeable = if has_our_crds {
        claim(UPGRADEABLE, true, "crdsCurrent", "The CRDs keep every status field.")
    } else {
        claim(UPGRADEABLE, false, "crdsOutdated", "The installed CRDs drop status fields; apply this version's CRDs.")
    };
    let stalled = stalled.then(|| claim(STALLED, true, ready.reason, ready.message.clone()));
    let unsafe_rollback = plan.warnings.iter().any(|(_, warning)| warning.reason == Reason::TooLarge).then(|| {
        let message = "A base is not backed up in this status, so a rollback to the Go controller is unsafe.";
        claim(ROLLBACK_SAFE, false, "baseTooLarge", message)
    });
    let always = [ready, validation, available, progressing, degraded, upgradeable];
    always.into_iter().chain(stalled).chain(unsafe_rollback).collect()
}

/// `Ready`, and whether a person must act before it can be true.
fn readiness(plan: &Plan, setback: Option<&Setback>, held: &[&str], problems: &[Problem]) -> (Claim, bool) {
    let not_ready =
        |reason, message: &dyn std::fmt::Display, stalled| (claim(READY, false, reason, message.to_string()), stalled);
    match (&plan.block, setback) {
        (Some(block @ Block::InvalidTarget(_)), _) => not_ready("invalidTarget", block, true),
        (Some(block @ Block::Conflict(_)), _) => not_ready("targetConflict", block, true),
        (Some(Block::Held(problem)), _) if problem.reason == Reason::InvalidSettings => {
            not_ready("invalidSpec", problem, true)
        }
        (Some(Block::Held(problem)), _) if problem.reason == Reason::Conflict => {
            not_ready("targetConflict", problem, true)
        }
        (Some(Block::Held(problem)), _) if problem.reason == Reason::Incomplete => {
            not_ready("errorUpdating", problem, false)
        }
        (Some(block @ (Block::Held(_) | Block::Immutable)), _) => not_ready("errorUpdating", block, true),
        (Some(block @ Block::Absent), _) => not_ready("targetMissing", block, false),
        (Some(block @ Block::Suspended), _) => not_ready("suspended", block, false),
        (None, Some(Setback::Failed(message))) => not_ready("errorUpdating", message, false),
        (None, Some(Setback::Refused(message))) => not_ready("errorUpdating", message, true),
        (None, Some(Setback::Contested(message))) => not_ready("writerConflict", message, false),
        (None, None) if !held.is_empty() => {
            let causes = || problems.iter().filter(|problem| held.contains(&problem.key.as_str()));
            // Sources that are missing may be on their way, as in the middle of a restore.
            let stalled = causes().any(|problem| !matches!(problem.reason, Reason::MinSources | Reason::NoMergeSource));
            let title = if held.iter().all(|key| key.is_empty()) { "" } else { "Held: " };
            (claim(READY, None, "partialUpdate", format!("{title}{}", summary(causes()))), stalled)
        }
        (None, None) if plan.write != Write::Nothing => {
            (claim(READY, None, "updating", "A change is being written."), false)
        }
        (None, None) => {
            let kind = plan.target.as_ref().map(|target| target.kind).unwrap_or_default();
            let pins =
                Some(plan.pinned()).filter(|count| *count > 0).map(|count| format!(" Pinned: {count} source(s)."));
            let waiting = if plan.waiting.is_empty() { "" } else { ", but for changes that wait to be checked" };
            let message = format!("Target {kind} up to date{waiting}.{}", pins.unwrap_or_default());
            (claim(READY, true, "targetUpdated", message), false)
        }
    }
}

fn summary<'a>(mut problems: impl Iterator<Item = &'a Problem>) -> String {
    let shown: Vec<_> = problems.by_ref().take(3).map(ToString::to_string).collect();
    match problems.count() {
        0 => shown.join("; "),
        more => format!("{}; and {more} more", shown.join("; ")),
    }
}
