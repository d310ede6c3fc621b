//! A MergeSource's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Conditions, FALSE, Readiness};
use crate::{
    api::{Diagnostic, MergeSource, MergeSourceStatus, Reason, condition::ROLLBACK_SAFE, name, printable, shorten},
    ledger::go,
    select::{self, Catalog, Feed, Stage},
};

/// Longer than the usual message, since it may list keys or quote a decoder.
const MAX_MESSAGE: usize = 600;

/// Why a MergeSource feeds nothing.
pub fn source_problem(catalog: &Catalog, merge_source: &MergeSource) -> Option<Diagnostic> {
    let problem = |reason, message: String| {
        Some(Diagnostic { detail: printable(&shorten(&message, MAX_MESSAGE)), ..Diagnostic::new(reason, "") })
    };
    if let Some(error) = &merge_source.spec.undecodable {
        return problem(Reason::InvalidSettings, error.clone());
    }
    let name = match merge_source.merge_target() {
        Ok(name) => name,
        Err(error) => return problem(Reason::InvalidTarget, format!("spec.target.name: {error}")),
    };
    if let Some(refusal) = select::not_allowed(catalog, merge_source) {
        return problem(Reason::NotAllowed, format!("{refusal}."));
    }
    if let Some(prohibition) = select::forbidden(catalog, merge_source) {
        return problem(Reason::Forbidden, format!("{prohibition}."));
    }
    let Some(merge_target) =
        catalog.merge_targets.get(&name).filter(|found| found.metadata.deletion_timestamp.is_none())
    else {
        return problem(Reason::TargetNotFound, format!("MergeTarget {name} does not exist."));
    };
    let key = merge_source.target_pattern();
    let keys = &merge_target.spec.data;
    if merge_target.spec.undecodable.is_none() && !keys.keys().any(|item| name::overlap(item, &key)) {
        let known = keys.keys().take(10).map(String::as_str).collect::<Vec<_>>().join(", ");
        return problem(
            Reason::UnknownKey,
            format!("MergeTarget {name} has no key {key:?} in spec.data, only: {known}."),
        );
    }
    None
}

/// The word that a MergeSource's `Ready` condition has for a [`source_problem`].
pub fn source_reason(reason: Reason) -> &'static str {
    match reason {
        Reason::InvalidSettings => "invalidSpec",
        Reason::InvalidTarget => "invalidTarget",
        Reason::NotAllowed => "notAllowed",
        Reason::TargetNotFound => "targetNotFound",
        Reason::UnknownKey => "unknownKey",
        _ => "errorReading",
    }
}

/// The status when the sources could not be read. Only `Ready` changes.
pub fn unread_source_status(merge_source: &MergeSource, cause: &str, now: &Time) -> MergeSourceStatus {
    let before = merge_source.status.clone().unwrap_or_default();
    let conditions = Conditions::new(&before.conditions, merge_source.metadata.generation, now);
    MergeSourceStatus { conditions: conditions.with_not_ready("errorReading", cause), ..before }
}

pub fn source_status(feed: &Feed, problem: Option<&Diagnostic>, now: &Time) -> MergeSourceStatus {
    let merge_source = &feed.merge_source;
    let generation = merge_source.metadata.generation;
    let before = merge_source.status.clone().unwrap_or_default();
    let unread = why_unread(feed);
    let ready = match (problem, &unread) {
        // A MergeTarget is often applied a moment after its MergeSources.
        (Some(problem), _) if problem.reason == Reason::TargetNotFound => {
            Readiness::waiting(source_reason(problem.reason), &problem.detail)
        }
        (Some(problem), _) => Readiness::stalled(source_reason(problem.reason), &problem.detail),
        (None, Some(cause)) => Readiness::stalled("errorReading", &cause.detail),
        (None, None) => {
            let selected = feed.sources.iter().filter(|source| !matches!(source.stage, Stage::Missing)).count();
            let kind = merge_source.source_kind();
            Readiness::ready("outputAccumulated", format!("Data from {selected} {kind}(s) accumulated."))
        }
    };
    let mut conditions = Conditions::new(&before.conditions, generation, now);
    conditions.add_ready(&ready);
    conditions.add_stalled(&ready);

    // The Go controller reads `output` after a rollback.
    let output = if feed.not_allowed.is_some() {
        String::new()
    } else if unread.is_some() && (merge_source.uses_only_go_fields() || merge_source.spec.undecodable.is_some()) {
        before.output
    } else if !merge_source.uses_only_go_fields() {
        String::new()
    } else if let Some(output) = go::output(feed) {
        output
    } else {
        let message = "The fragments are too large for status.output, which is out of date, so a rollback to the Go \
                       controller is unsafe.";
        conditions.add(ROLLBACK_SAFE, FALSE, "outputTooLarge", message);
        before.output
    };
    let observed_generation = if go::has_our_crds(before.observed_generation) { generation } else { None };
    MergeSourceStatus { observed_generation, output, conditions: conditions.next }
}

/// Why the MergeSource may not have seen all of its sources.
fn why_unread(feed: &Feed) -> Option<Diagnostic> {
    feed.uncertainty().or_else(|| feed.outage.clone()).or_else(|| {
        feed.sources.iter().find_map(|source| match &source.stage {
            Stage::Refused(problem) => Some(problem.clone()),
            _ => None,
        })
    })
}
