//! A MergeSource's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{claim, conditions};
use crate::{
    api::{
        MergeSource, MergeSourceStatus,
        condition::{READY, ROLLBACK_SAFE, STALLED},
        name, printable, shorten,
    },
    ledger::go,
    select::{Body, Catalog, Feed},
};

/// Why a MergeSource feeds nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFault {
    pub reason: &'static str,
    pub message: String,
}

impl SourceFault {
    /// A MergeTarget is often applied a moment after its MergeSources.
    fn needs_a_person(&self) -> bool {
        self.reason != "targetNotFound"
    }
}

pub fn source_fault(catalog: &Catalog, merge_source: &MergeSource) -> Option<SourceFault> {
    let problem = |reason, message: String| Some(SourceFault { reason, message: printable(&shorten(&message, 600)) });
    if let Some(error) = &merge_source.spec.undecodable {
        return problem("invalidSpec", error.clone());
    }
    let name = match merge_source.merge_target() {
        Ok(name) => name,
        Err(error) => return problem("invalidTarget", format!("spec.target.name: {error}")),
    };
    if let Some(refusal) = catalog.refusal(merge_source) {
        return problem("notAllowed", format!("{refusal}."));
    }
    if let Some(prohibition) = catalog.prohibition(merge_source) {
        return problem("errorReading", format!("{prohibition}."));
    }
    let Some(merge_target) =
        catalog.merge_targets.get(&name).filter(|found| found.metadata.deletion_timestamp.is_none())
    else {
        return problem("targetNotFound", format!("MergeTarget {name} does not exist."));
    };
    let key = merge_source.target_pattern();
    let keys = &merge_target.spec.data;
    if merge_target.spec.undecodable.is_none() && !keys.keys().any(|item| name::overlap(item, &key)) {
        let known = keys.keys().take(10).map(String::as_str).collect::<Vec<_>>().join(", ");
        return problem("unknownKey", format!("MergeTarget {name} has no key {key:?} in spec.data, only: {known}."));
    }
    None
}

/// The status when the sources could not be looked at. Only `Ready` is news.
pub fn unread_source_status(merge_source: &MergeSource, cause: &str, now: &Time) -> MergeSourceStatus {
    let mut status = merge_source.status.clone().unwrap_or_default();
    let ready = vec![claim(READY, false, "errorReading", cause)];
    let ready = conditions(ready, &status.conditions, merge_source.metadata.generation, now);
    status.conditions.retain(|condition| condition.type_ != READY);
    status.conditions.splice(..0, ready);
    status
}

pub fn source_status(feed: &Feed, problem: Option<&SourceFault>, now: &Time) -> MergeSourceStatus {
    let merge_source = &feed.merge_source;
    let before = merge_source.status.clone().unwrap_or_default();
    let uncertainty = feed.uncertainty().or_else(|| feed.doubt.clone()).map(|problem| problem.detail).or_else(|| {
        (feed.members.iter().filter(|member| !member.is_over_memory_limit())).find_map(|member| {
            if let Body::Refused(problem) = &member.body { Some(problem.detail.clone()) } else { None }
        })
    });

    let selected = feed.members.iter().filter(|member| !matches!(member.body, Body::Missing)).count();
    let ready = match (problem, &uncertainty) {
        (Some(problem), _) => claim(READY, false, problem.reason, &*problem.message),
        (None, Some(cause)) => claim(READY, false, "errorReading", cause),
        (None, None) => claim(
            READY,
            true,
            "outputAccumulated",
            format!("Data from {selected} {}(s) accumulated.", merge_source.source_kind()),
        ),
    };
    let stalled = problem
        .map_or(uncertainty.is_some(), SourceFault::needs_a_person)
        .then(|| claim(STALLED, true, ready.reason, &*ready.message));
    let mut claims: Vec<_> = [ready].into_iter().chain(stalled).collect();

    let output = if feed.refusal.is_some() {
        String::new()
    } else if uncertainty.is_some() && (merge_source.uses_only_go_fields() || merge_source.spec.undecodable.is_some()) {
        before.output
    } else if merge_source.uses_only_go_fields() {
        go::output(feed).unwrap_or_else(|| {
            let message =
                "The fragments are too large for status.output, which is out of date, so a rollback to the Go controller is unsafe.";
            claims.push(claim(ROLLBACK_SAFE, false, "outputTooLarge", message));
            before.output
        })
    } else {
        String::new()
    };
    let generation = merge_source.metadata.generation;
    MergeSourceStatus {
        observed_generation: generation.filter(|_| go::has_our_crds(before.observed_generation)),
        output,
        conditions: conditions(claims, &before.conditions, generation, now),
    }
}
