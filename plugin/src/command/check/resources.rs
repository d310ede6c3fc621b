//! The checks on the MergeTargets and MergeSources. They all read one [`Overview`] of the cluster.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{MergeSource, MergeTarget, Name, Strategy, finalizer},
    plan::{Gauge, Verdict},
    select,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::time::{Instant, timeout};

use super::report::{
    CheckResult,
    Level::{Failed, Passed, Unknown, Warning},
    Observation, found_or,
};
use crate::{
    connect::{Cluster, Failure, Query, Resource},
    error::Result,
    load::{self, Unwatched, unwatched::is_seen},
    output::{finding, progress},
    overview::{Follower, Overview, TargetVerdict},
};

/// Waits up to `patience` for changes and deletions under way. None if MergeTargets or MergeSources are not served.
pub async fn overview(cluster: &Cluster, patience: Duration) -> Result<Option<Overview>> {
    for resource in [Resource::MergeTargets, Resource::MergeSources] {
        let query = Query { namespace: Some(&cluster.namespace), metadata_only: true, ..Query::default() };
        match cluster.list(resource, query).await {
            Err(Failure::NotFound) => return Ok(None),
            Ok(_) | Err(Failure::Forbidden(_)) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    let load = async || {
        let visible = load::cluster::resources(cluster, &[], BTreeSet::new()).await?.catalog.merge_targets;
        Overview::load(cluster, visible.into_values().collect()).await
    };
    let mut overview = load().await?;
    // Warnings mean that the user may not read everything, and so probably may not watch all namespaces.
    let namespace = (!overview.inputs.warnings.is_empty()).then_some(&*cluster.namespace);
    let mut follower = Follower::new(cluster, namespace, &overview);
    let waiting = async {
        // A user who may not watch gets the first overview.
        while (!stuck_deletions(&overview).is_empty() || !unseen_changes(&overview).is_empty())
            && let Ok(next) = follower.next(&overview, &load).await
        {
            overview = next;
        }
    };
    let _ = progress::during("Waiting for work under way", Instant::now(), timeout(patience, waiting)).await;
    Ok(Some(overview))
}

pub fn check(overview: Option<&Overview>) -> Vec<CheckResult> {
    let run = |name, find: fn(&Overview) -> Vec<Observation>, all_is_well: &str| {
        let Some(overview) = overview else {
            return CheckResult::new(name, vec![Unknown.because("this needs the CRDs")]);
        };
        let nothing_found = if overview.inputs.warnings.is_empty() {
            Passed.because(all_is_well)
        } else {
            Unknown.because(format!("{all_is_well}, in what you may read"))
        };
        CheckResult::new(name, found_or(find(overview), nothing_found))
    };
    vec![
        run("Finalizers", stuck_deletions, "no deletion is stuck"),
        run("Changes", unseen_or_unwatched, "no deletion waits for a controller"),
        run("Bases", repeated_fragments, "none repeats a fragment"),
        run("Access", open_access, "no target is open to every namespace"),
        run("Merges", merge_warnings, "none has a warning"),
        run("Room", near_limits, "no target or namespace is near a limit"),
    ]
}

fn stuck_deletions(overview: &Overview) -> Vec<Observation> {
    let waits = |meta: &ObjectMeta, ours| {
        meta.deletion_timestamp.is_some() && meta.finalizers.iter().flatten().any(|name| name == ours)
    };
    let mut found = Vec::new();
    let mut add = |kind, name: &Name, merge_target: Option<&Name>| {
        let remedy = match merge_target {
            Some(merge_target) => {
                format!("run `kubectl cmmc detach {merge_target}` to finish the deletion and keep the merged data")
            }
            None => format!("remove it with `kubectl edit -n {} mergesource {}`", name.namespace, name.name),
        };
        let message = format!("{kind} {name} is deleted, and waits for its finalizer");
        found.push(Failed.because(message).remedy(format!("start the controller, or {remedy}")));
    };
    let catalog = &overview.inputs.catalog;
    for (name, _) in catalog.merge_targets.iter().filter(|(_, target)| waits(&target.metadata, finalizer::MERGE_TARGET))
    {
        add("MergeTarget", name, Some(name));
    }
    for (name, source) in &catalog.merge_sources {
        if waits(&source.metadata, finalizer::MERGE_SOURCE) {
            add("MergeSource", name, catalog.merge_target_of(source).map(|target| target.name()).as_ref());
        }
    }
    found
}

fn unseen_changes(overview: &Overview) -> Vec<Observation> {
    let targets = overview.rows.iter().filter(|row| row.verdict == TargetVerdict::Unseen);
    let sources = overview.inputs.catalog.active_sources().filter(|source| !is_seen(source));
    let names = targets.map(|row| format!("MergeTarget {}/{}", row.namespace, row.name));
    let names = names.chain(sources.map(|source| format!("MergeSource {}", source.name())));
    let remedy =
        "start the controller; if it runs, read its log, and check that its --namespaces includes this namespace";
    let messages = names.map(|name| format!("no controller has seen the latest change to {name}"));
    messages.map(|message| Failed.because(message).remedy(remedy)).collect()
}

fn unseen_or_unwatched(overview: &Overview) -> Vec<Observation> {
    let mut found = unseen_changes(overview);
    for unwatched in &overview.inputs.unwatched {
        // A selector reaches into every namespace, so an object that is not watched may be selected by accident.
        let level = if unwatched.is_object() { Warning } else { Failed };
        found.push(level.because(unwatched.message()).remedy(Unwatched::REMEDY));
    }
    found
}

/// Finds bases that contain a fragment. The Go controller takes the merged value for the base when a status is lost.
fn repeated_fragments(overview: &Overview) -> Vec<Observation> {
    let mut found = Vec::new();
    for merge_target in &overview.chosen {
        let Some(plan) = overview.plans.get(&merge_target.name()) else { continue };
        found.extend(plan.verdicts.iter().filter_map(|verdict| repeated_fragment(overview, merge_target, verdict)));
    }
    found
}

fn repeated_fragment(overview: &Overview, merge_target: &MergeTarget, verdict: &Verdict) -> Option<Observation> {
    let name = merge_target.name();
    let Verdict { key, object, source_key, .. } = verdict;
    let status = merge_target.status.as_ref()?.data.get(key)?;
    let fragment = overview.inputs.object(object)?.data.get(source_key)?.text()?;
    let message = format!("the base of {name}, key {key}, repeats {}, so that source cannot revoke it", object.name);
    let edit_status = format!(
        "remove the copy from status.data.{key}.init: `kubectl edit -n {} mergetarget {} --subresource status`",
        name.namespace, name.name
    );
    let adopt = format!("`kubectl cmmc adopt {name}` hands it over to that source");
    match (repetition(status.base()?, fragment)?, status.strategy) {
        (Repetition::Lines, Strategy::Concat) => Some(Failed.because(message).remedy(edit_status)),
        (Repetition::Text, Strategy::Concat) => Some(Warning.because(message).remedy(edit_status)),
        (Repetition::Lines, _) => Some(Warning.because(message).remedy(adopt)),
        (Repetition::Text, _) => None,
    }
}

#[derive(Debug, PartialEq)]
enum Repetition {
    Lines,
    /// A fragment with no last newline, inside a line: the Go controller fuses those, but it may be chance.
    Text,
}

fn repetition(base: &str, fragment: &str) -> Option<Repetition> {
    let text = fragment.trim_matches('\n');
    if matches!(text.trim(), "" | "[]" | "{}") {
        None
    } else if format!("\n{base}\n").contains(&format!("\n{text}\n")) {
        Some(Repetition::Lines)
    } else {
        (!fragment.ends_with('\n') && base.contains(text)).then_some(Repetition::Text)
    }
}

fn near_limits(overview: &Overview) -> Vec<Observation> {
    let mut found = Vec::new();
    for merge_target in &overview.chosen {
        let name = merge_target.name();
        let Some(plan) = overview.plans.get(&name) else { continue };
        let mut warn_if_near = |subject: &str, used: usize, most: usize, limit: &str, remedy: &str| {
            let percent = used * 100 / most.max(1);
            if percent >= 80 {
                let message = format!("{name}: {subject} is at {percent}% of {limit}, {used} of {most}");
                found.push(Warning.because(message).remedy(remedy));
            }
        };
        let totals = format!("kubectl cmmc sources {name} --by-namespace");
        for Gauge { limit, namespace, used, most } in plan.gauges(&merge_target.spec) {
            if let Some(namespace) = namespace {
                warn_if_near(&format!("namespace {namespace}"), used, most, &format!("perNamespace.{limit}"), &totals);
            } else {
                warn_if_near("the target", used, most, &format!("its limit on {limit}"), &totals);
            }
        }
        for Verdict { key, object, bytes, .. } in plan.verdicts.iter().filter(|verdict| verdict.problem.is_none()) {
            if let Some((_, settings)) = merge_target.settings(key)
                && let Some(most) = settings.fragment.max_bytes
                && settings.fragment.exempt_namespaces.iter().all(|exempt| **exempt != *object.name.namespace)
            {
                let remedy = "split the fragment, or raise the limit";
                warn_if_near(&object.name.to_string(), *bytes, most as usize, "fragment.maxBytes", remedy);
            }
        }
    }
    found
}

fn merge_warnings(overview: &Overview) -> Vec<Observation> {
    let mut found = Vec::new();
    for merge_target in &overview.chosen {
        let name = merge_target.name();
        let warnings = match overview.complete_plan(&name) {
            Some(plan) => plan.all_warnings(),
            None => merge_target.status.iter().flat_map(|status| status.warnings.clone()).collect(),
        };
        for warning in warnings {
            found.push(Warning.because(finding::warning_line(&name, &warning)).remedy(warning.reason.remedy()));
        }
    }
    found
}

fn open_access(overview: &Overview) -> Vec<Observation> {
    let catalog = &overview.inputs.catalog;
    let selects_everywhere = |source: &&Arc<MergeSource>| {
        source.spec.undecodable.is_none()
            && source.namespace_selector().is_empty()
            && select::not_allowed(catalog, source).is_none()
    };
    let limit_sources = "set spec.allowedSources.namespaceSelector to a label that teams cannot give themselves";
    let limit_merge_sources =
        "set spec.allowedSources.mergeSourceNamespaces; [] allows only the MergeTarget's own namespace";
    let mut found = Vec::new();
    for merge_target in &overview.chosen {
        let name = merge_target.name();
        let spec = &merge_target.spec;
        let takes_any_merge_source = spec.allowed_sources.merge_source_namespaces.is_none();
        if spec.undecodable.is_none() && spec.allowed_sources.namespace_selector.is_none() {
            if let Some(source) = catalog.sources_of(&name).into_iter().find(selects_everywhere) {
                let message = format!("any namespace can feed {name}, through MergeSource {}", source.name());
                found.push(Warning.because(message).remedy(limit_sources));
            } else if takes_any_merge_source {
                let message = format!("a MergeSource in any namespace can feed {name}");
                found.push(Warning.because(message).remedy(limit_merge_sources));
            }
        }
        // A MergeSource chooses its own order, and the highest order wins an override.
        let overridable = spec.data.iter().find(|(_, settings)| settings.paths.iter().any(|path| path.r#override));
        if takes_any_merge_source && let Some((key, _)) = overridable {
            let message = format!("anyone who may create a MergeSource can override others in {name}, key {key}");
            found.push(Warning.because(message).remedy(limit_merge_sources));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_fragment_counts_as_repeated() {
        assert_eq!(repetition("x\na\nb\n", "a\nb\n"), Some(Repetition::Lines));
        assert_eq!(repetition("x,a,b,", "a,"), Some(Repetition::Text));
        for fragment in ["b\n", "ab\nc\n", "", "\n", "[]\n"] {
            assert_eq!(repetition("ab\n\n[]\n", fragment), None, "{fragment:?}");
        }
    }
}
