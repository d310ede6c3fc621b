//! A MergeTarget's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{Conditions, FALSE, Readiness, TRUE, UNKNOWN};
use crate::{
    api::{
        Diagnostic, KeyState, KeyStatus, MergeTarget, MergeTargetStatus, NO, Problem, Reason, YES,
        condition::{AVAILABLE, DEGRADED, PROGRESSING, ROLLBACK_SAFE, UPGRADEABLE, VALIDATION},
        count, validator_reason,
    },
    ledger::go,
    plan::{Block, KeyReport, Plan, Write},
};

const MAX_PROBLEMS: usize = 100;

/// Why a write that the plan allows has not happened, or why the data that the target has is not known to be good.
#[derive(Clone, Debug)]
pub enum WriteFailure {
    /// It failed, and may work later.
    Failed(String),
    /// The API server will not accept it until a person acts.
    Refused(String),
    /// Another writer keeps undoing it.
    Contested(String),
    /// The validator is judging it.
    Validating,
    /// The validator gives no verdict, for this cause.
    ValidatorUnavailable(String),
    /// The validator refuses the data, and no fragment is at fault.
    ValidatorFailed(String),
}

pub fn target_status(
    merge_target: &MergeTarget,
    plan: &Plan,
    write_failure: Option<&WriteFailure>,
    now: &Time,
) -> MergeTargetStatus {
    let before = merge_target.status.clone().unwrap_or_default();
    let has_our_crds = go::has_our_crds(before.observed_generation);
    let mut problems = plan.problems();
    let conditions = conditions(merge_target, plan, write_failure, &problems, now);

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

/// The status once a former target is released: it names the new target, and keeps the old `observedGeneration`.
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

/// The status when there is no plan to report. Only `Ready` changes, and the rest stays as the last plan left it.
pub fn unplanned_status(merge_target: &MergeTarget, cause: &str, now: &Time) -> MergeTargetStatus {
    let before = merge_target.status.clone().unwrap_or_default();
    let conditions = Conditions::new(&before.conditions, merge_target.metadata.generation, now);
    MergeTargetStatus {
        conditions: conditions.with_not_ready("errorUpdating", format!("cannot plan: {cause}")),
        ..before
    }
}

/// Whether the write would leave a base that only the plan knows, so that the status must be stored before it.
pub fn must_store_first(merge_target: &MergeTarget, plan: &Plan) -> bool {
    plan.keys.iter().any(|(key, KeyReport { status: planned, .. })| {
        let stored = merge_target.status.as_ref().and_then(|status| status.data.get(key));
        !is_held(planned)
            && stored
                .is_none_or(|stored| stored.base() != planned.base() || stored.is_created() != planned.is_created())
    })
}

fn is_held(status: &KeyStatus) -> bool {
    status.state == Some(KeyState::Held)
}

/// The keys and the patterns that are held.
fn held_keys(plan: &Plan) -> Vec<&str> {
    let keys = plan.keys.iter().filter(|(_, report)| is_held(&report.status)).map(|(key, _)| key.as_str());
    let problems = plan.problems.iter().filter(|problem| problem.reason != Reason::Conflict);
    let patterns = problems.filter_map(Diagnostic::key).filter(|key| !plan.keys.contains_key(*key));
    keys.chain(patterns).collect()
}

fn conditions(
    merge_target: &MergeTarget,
    plan: &Plan,
    write_failure: Option<&WriteFailure>,
    problems: &[Problem],
    now: &Time,
) -> Vec<Condition> {
    let before = merge_target.status.as_ref();
    let old_conditions = before.map_or(&[][..], |status| &status.conditions);
    let mut conditions = Conditions::new(old_conditions, merge_target.metadata.generation, now);
    let held = held_keys(plan);
    let ready = readiness(plan, write_failure, &held, problems);
    conditions.add_ready(&ready);

    if problems.is_empty() {
        let message = format!("{} MergeSources reporting valid data.", plan.merge_sources);
        conditions.add(VALIDATION, TRUE, "noValidationErrors", message);
    } else {
        conditions.add(VALIDATION, FALSE, "validationErrors", summary(problems.iter()));
    }

    let has_target = plan.exists && !matches!(plan.block, Some(Block::InvalidTarget(_) | Block::Conflict(_)));
    if has_target && plan.keys.values().all(|key| key.status.is_written() || !(key.changes || is_held(&key.status))) {
        conditions.add(AVAILABLE, TRUE, "targetMerged", "The target has a valid merge.");
    } else {
        conditions.add(AVAILABLE, FALSE, "notMerged", "The target has not been merged yet.");
    }

    if plan.write != Write::Nothing {
        conditions.add(PROGRESSING, TRUE, "changeWaiting", "A change waits to be written.");
    } else if !plan.waiting.is_empty() {
        conditions.add(PROGRESSING, TRUE, "checksWaiting", "Some sources' changes wait to be checked.");
    } else {
        conditions.add(PROGRESSING, FALSE, "nothingToWrite", "No change waits to be written.");
    }

    if problems.is_empty() {
        conditions.add(DEGRADED, FALSE, "noProblems", "No fragment is rejected, and no key is held.");
    } else {
        let rejected = problems.iter().filter(|problem| problem.source.is_some()).count();
        let held = held.len();
        conditions.add(
            DEGRADED,
            TRUE,
            "problemsFound",
            format!("{rejected} fragment(s) rejected, {held} key(s) held."),
        );
    }

    if go::has_our_crds(before.and_then(|status| status.observed_generation)) {
        conditions.add(UPGRADEABLE, TRUE, "crdsCurrent", "The CRDs keep every status field.");
    } else {
        let message = "The installed CRDs drop status fields; apply this version's CRDs.";
        conditions.add(UPGRADEABLE, FALSE, "crdsOutdated", message);
    }

    conditions.add_stalled(&ready);
    if plan.warnings.iter().any(|warning| warning.reason == Reason::TooLarge) {
        let message = "A base is not backed up in this status, so a rollback to the Go controller is unsafe.";
        conditions.add(ROLLBACK_SAFE, FALSE, "baseTooLarge", message);
    }
    conditions.next
}

fn readiness(plan: &Plan, write_failure: Option<&WriteFailure>, held: &[&str], problems: &[Problem]) -> Readiness {
    // Such a problem says that some sources cannot be read.
    let has_outage = plan.problems.iter().any(|problem| problem.key.is_none());
    match (&plan.block, write_failure) {
        (Some(block @ Block::InvalidTarget(_)), _) => Readiness::stalled("invalidTarget", block),
        (Some(block @ Block::Conflict(_)), _) => Readiness::stalled("targetConflict", block),
        (Some(Block::Held(problem)), _) => match problem.reason {
            Reason::InvalidSettings => Readiness::stalled("invalidSpec", problem),
            Reason::Conflict => Readiness::stalled("targetConflict", problem),
            Reason::Incomplete => Readiness::waiting("errorUpdating", problem),
            _ => Readiness::stalled("errorUpdating", problem),
        },
        (Some(block @ Block::Immutable), _) => Readiness::stalled("errorUpdating", block),
        (Some(block @ Block::Absent), _) => Readiness::waiting("targetMissing", block),
        (Some(block @ Block::Suspended), _) => Readiness::waiting("suspended", block),
        (None, Some(WriteFailure::Failed(message))) => Readiness::waiting("errorUpdating", message),
        (None, Some(WriteFailure::Refused(message))) => Readiness::stalled("errorUpdating", message),
        (None, Some(WriteFailure::Contested(message))) => Readiness::waiting("writerConflict", message),
        (None, Some(WriteFailure::Validating)) => {
            let running =
                Readiness::waiting(validator_reason::RUNNING, "The validator is running. Changes wait for it.");
            Readiness { status: UNKNOWN, ..running }
        }
        (None, Some(WriteFailure::ValidatorUnavailable(cause))) => {
            let message = format!("The validator gives no verdict, so all changes wait: {cause}");
            Readiness::waiting(validator_reason::UNAVAILABLE, message)
        }
        (None, Some(WriteFailure::ValidatorFailed(message))) => Readiness::stalled(validator_reason::FAILED, message),
        (None, None) if !held.is_empty() || has_outage => {
            let is_cause =
                |problem: &&Problem| held.contains(&problem.key.as_str()) || (has_outage && problem.key.is_empty());
            let causes = || problems.iter().filter(is_cause);
            // Sources that are missing may be on their way, as in the middle of a restore.
            let is_stalled = causes().any(|cause| !matches!(cause.reason, Reason::MinSources | Reason::NoMergeSource));
            let title = if held.is_empty() { "" } else { "Held: " };
            let message = format!("{title}{}", summary(causes()));
            Readiness { status: UNKNOWN, reason: "partialUpdate", message, is_stalled }
        }
        (None, None) if plan.write != Write::Nothing => {
            Readiness { status: UNKNOWN, ..Readiness::waiting("updating", "A change is being written.") }
        }
        (None, None) => {
            let kind = plan.target.as_ref().map(|target| target.kind).unwrap_or_default();
            let waiting = if plan.waiting.is_empty() { "" } else { ", except for changes that wait to be checked" };
            let pins = match plan.pinned() {
                0 => String::new(),
                count => format!(" Pinned: {count} source(s)."),
            };
            Readiness::ready("targetUpdated", format!("Target {kind} up to date{waiting}.{pins}"))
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
